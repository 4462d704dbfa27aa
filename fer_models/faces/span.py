"""The part of a clip that is wanted."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from fer_models.errors import InputError

SLACK = 1e-6  # seconds: a frame at 0.3 counts as at 0.3, however either was rounded


@dataclass(frozen=True)
class Span:
    """The first frame at or after `start`, and every `every`th from there, up to but not including `end`."""

    start: float | None = None  # seconds
    end: float | None = None
    every: int = 1

    def __post_init__(self) -> None:
        for name, value in (("start", self.start), ("end", self.end)):
            if value is not None and not (isinstance(value, Real) and value >= 0):
                raise InputError(f"{name} must be a number of seconds, 0 or more, not {value!r}.")
        if self.last <= self.first:
            raise InputError(f"end ({self.end}) must be after start ({self.start or 0}).")
        if not isinstance(self.every, Integral) or self.every < 1:
            raise InputError(f"every must be a whole number of frames, 1 or more, not {self.every!r}.")

    @property
    def first(self) -> float:
        return (self.start or 0) - SLACK

    @property
    def last(self) -> float:
        return math.inf if self.end is None else self.end - SLACK


WHOLE = Span()
