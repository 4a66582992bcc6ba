"""The stored form of a private class that holds nothing but fields."""

from collections.abc import Callable
from typing import Any

from fasteval._stored.state import Form, Plain, _refuse_unknown


def fields_of(kind: Callable[..., Any], /, **forms: Form) -> Form:
    """Each field is stored under its own name, so one that is renamed needs a `record`."""

    def store(value: Any) -> Plain:
        found = {key: getattr(value, key) for key in forms}
        return {key: None if own is None else forms[key].store(own) for key, own in found.items()}

    def restore(plain: Plain) -> Any:
        _refuse_unknown(plain, forms)
        return kind(
            **{k: None if own is None else forms[k].restore(own) for k, own in plain.items()}
        )

    return Form(store, restore)
