"""A scorer's refusal, made to reach the user through scikit-learn.

scikit-learn turns an error in a scorer into NaN, and a search whose scores are all NaN takes its
first candidate. A score that is no number does stop it, with a message that quotes the score.
"""

import sys
from types import FrameType
from typing import NoReturn

from fasteval._inputs.errors import InputError


class Refusal:
    """Stands for a score, and raises the error as soon as it is read as a number or as text."""

    def __init__(self, error: InputError) -> None:
        self.error = error

    def __str__(self) -> NoReturn:
        raise self.error

    __float__ = __str__


def are_errors_swallowed() -> bool:
    """Whether the scorer that asks was called by the function that turns its errors into NaN."""
    frame: FrameType | None = sys._getframe(2)
    while frame and (module := frame.f_globals.get("__name__", "")).startswith("sklearn."):
        if module.startswith("sklearn.model_selection.") and frame.f_code.co_name == "_score":
            return True
        frame = frame.f_back
    return False
