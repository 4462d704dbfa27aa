"""What a model asks to be shown, and what it answers with."""

import json
from dataclasses import asdict, dataclass

import numpy as np

from fer_models.errors import InputError

LARGEST = 1024


@dataclass(frozen=True)
class Alignment:
    """Where a face's box goes in a crop, in shares of the crop's side. The eyes are turned level.

    The defaults frame a face as FER2013 does: they are the medians of the boxes on its validation images.
    """

    x: float = 24 / 48  # the box's centre
    y: float = 24.5 / 48
    face: float = 42.3 / 48  # √(w·h)

    def __post_init__(self) -> None:
        if not (0 < self.x < 1 and 0 < self.y < 1 and 0.25 <= self.face <= 4):
            raise InputError(f"{self} must have x and y between 0 and 1, and face between 0.25 and 4.")


@dataclass(frozen=True)
class Spec:
    """A square crop, grey or RGB. The defaults are FER2013's own."""

    size: int = 48
    channels: int = 1
    alignment: Alignment = Alignment()
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.size, int) or not 8 <= self.size <= LARGEST:
            raise InputError(f"A crop's size must be a whole number from 8 to {LARGEST}, not {self.size!r}.")
        if not isinstance(self.channels, int) or self.channels not in (1, 3):
            raise InputError(f"A crop has 1 or 3 channels, not {self.channels!r}.")

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one crop, as a picture."""
        return (self.size, self.size) if self.channels == 1 else (self.size, self.size, 3)

    def to_json(self) -> str:
        return json.dumps(asdict(self))


def as_input(crops: np.ndarray) -> np.ndarray:
    """Crops as every module and graph takes them: float32 (N, channels, size, size) in 0..1."""
    return np.ascontiguousarray(crops[:, None] if crops.ndim == 3 else crops.transpose(0, 3, 1, 2)) / np.float32(255)
