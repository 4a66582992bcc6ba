"""A result's pickled state: a version number, plain values, arrays and other public results.

The state is a released format, while attributes and private classes are free to change. So a
class says in `_STORED` which key each private attribute has in the state, and a `Form` turns each
private class into plain values and back.

To add a field, give it a default, which states that lack it will take. Only a change to the
meaning of an existing key needs a new version.
"""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterable
from functools import cache, cached_property
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from fasteval._inputs.arrays import read_only
from fasteval._inputs.errors import InputError, listing
from fasteval._stored.version1 import migrate

VERSION = 2

Plain: TypeAlias = dict[str, Any]

_PACKAGE = "fasteval"
_UPGRADE = "Upgrade fasteval to open it."


class Form(NamedTuple):
    """How one kind of value is turned into plain values, and back."""

    store: Callable[[Any], Any]
    restore: Callable[[Any], Any]


AS_IS = Form(lambda value: value, lambda value: value)


class Field(NamedTuple):
    """An attribute, its key in the state, and its form there. None is always stored as None."""

    attribute: str
    key: str
    form: Form = AS_IS


def record(store: Callable[[Any], Plain], restore: Callable[..., Any]) -> Form:
    """The form of an object as a dict, whose keys are the arguments of `restore`."""
    known = inspect.signature(restore).parameters

    def checked(plain: Plain) -> Any:
        _refuse_unknown(plain, known)
        return restore(**plain)

    return Form(store, checked)


def tuple_of(form: Form) -> Form:
    """The form of a tuple whose items have that form."""
    return Form(
        lambda items: tuple(map(form.store, items)), lambda plain: tuple(map(form.restore, plain))
    )


def dict_of(form: Form) -> Form:
    """The form of a dict whose values have that form."""
    return Form(
        lambda items: {key: form.store(value) for key, value in items.items()},
        lambda plain: {key: form.restore(value) for key, value in plain.items()},
    )


def keyed_by(*attributes: str) -> Form:
    """The form of a dict whose keys are attributes of its results. Only the results are stored."""
    key = attrgetter(*attributes)
    return Form(lambda items: list(items.values()), lambda plain: {key(r): r for r in plain})


class _PublicSignature:
    """help() opens with a class's signature, so one that has private fields is left out."""

    def __get__(self, instance: object, owner: type) -> inspect.Signature | None:
        fields = getattr(owner, "__dataclass_fields__", ())
        is_private = any(name.startswith("_") and name.islower() for name in fields)
        return inspect.Signature() if is_private and instance is None else None


class Stored:
    """An object that pickles as a versioned state, under its public name.

    Every annotated attribute is stored. One that `_STORED` does not list is stored as it is, under
    its name without the leading underscore. A subclass's `_STORED` adds to those of its bases.
    `_RETIRED` lists the keys that older states hold and nothing reads any more.
    """

    _STORED: ClassVar[tuple[Field, ...]] = ()
    _RETIRED: ClassVar[tuple[str, ...]] = ()
    __signature__ = _PublicSignature()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A pickle names a class by its module, and private modules may move.
        if cls.__module__.startswith(f"{_PACKAGE}."):
            cls.__module__ = _PACKAGE

    def __getstate__(self) -> Plain:
        kind: type = type(self)
        fields = _fields(kind)
        state: Plain = {"version": VERSION}
        for name, value in vars(self).items():
            if name in fields:
                _, key, form = fields[name]
                state[key] = None if value is None else form.store(value)
            elif not isinstance(getattr(kind, name, None), cached_property):
                state.setdefault("other_attributes", {})[name] = value  # of a user's subclass
        return state

    def __setstate__(self, state: Plain) -> None:
        kind: type = type(self)
        fields = _fields(kind)
        state = _current(kind, state)
        keys = {field.key for field in fields.values()}
        _refuse_unknown(state, {"version", "other_attributes", *keys, *self._RETIRED})
        for name, key, form in fields.values():
            if key not in state:
                self._set(**{name: _default(kind, name, key)})
            else:
                self._set(**{name: None if state[key] is None else form.restore(state[key])})
        self._set(**state.get("other_attributes", {}))

    def _set(self, **attributes: Any) -> None:
        """Set attributes even on an immutable object. Arrays become read-only."""
        for name, value in attributes.items():
            vars(self)[name] = read_only(value) if isinstance(value, np.ndarray) else value


@cache
def _fields(kind: type) -> dict[str, Field]:
    """A class's stored fields by attribute, in the order of their annotations."""
    fields = {}
    bases = [base for base in reversed(kind.__mro__) if base.__module__ == _PACKAGE]
    for base in bases:
        for name, annotation in inspect.get_annotations(base).items():
            if not str(annotation).startswith("typing.ClassVar"):
                fields[name] = Field(name, name.lstrip("_"))
    for base in bases:
        fields |= {field.attribute: field for field in vars(base).get("_STORED", ())}
    return fields


def _current(kind: type, state: Plain) -> Plain:
    if "version" not in state:
        return migrate([b.__name__ for b in kind.__mro__ if b.__module__ == _PACKAGE], state)
    if state["version"] != VERSION:
        raise InputError(
            f"This {kind.__name__} was stored in version {state['version']!r} of the format, and "
            f"this release reads versions up to {VERSION}. {_UPGRADE}"
        )
    return state


def _refuse_unknown(keys: Iterable[str], known: Collection[str]) -> None:
    """A field from a later release may change what the others mean, so it cannot be ignored."""
    if unknown := [key for key in keys if key not in known]:
        raise InputError(
            f"This result was stored by a newer version, and holds {listing(unknown)}, which this "
            f"release does not know. {_UPGRADE}"
        )


def _default(kind: type, attribute: str, key: str) -> Any:
    field = getattr(kind, "__dataclass_fields__", {}).get(attribute)
    if field is not None and field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if not hasattr(kind, attribute):
        raise InputError(f"This stored {kind.__name__} lacks its {key!r}. Compute it again.")
    return getattr(kind, attribute)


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
