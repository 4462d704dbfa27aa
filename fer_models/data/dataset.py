"""What every loader returns."""

import hashlib
from dataclasses import dataclass, field, replace

import numpy as np

from fer_models.errors import DataError

SPLITS = ("train", "validation", "test")
UNLABELLED = -1
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Split:
    """Crops (N, 48, 48) uint8 and, for each, an index into the dataset's labels."""

    crops: np.ndarray
    targets: np.ndarray
    # More columns. `votes` is FER+'s, `subjects` numbers the people, `files` hashes the source files,
    # and `first_frames` is the neutral start of each face's sequence.
    extra: dict[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Split":
        extra = {name: column[rows] for name, column in self.extra.items()}
        return Split(self.crops[rows], self.targets[rows], extra)

    @staticmethod
    def join(splits: "list[Split]") -> "Split":
        """One after another, with the columns that all of them have."""
        names = [name for name in splits[0].extra if all(name in split.extra for split in splits)]
        extra = {name: np.concatenate([split.extra[name] for split in splits]) for name in names}
        return Split(np.concatenate([s.crops for s in splits]), np.concatenate([s.targets for s in splits]), extra)

    def digest(self) -> str:
        """SHA-256 of the content, in order. Files stand for their crops, which vary with the detector."""
        content = self.extra.get("files", self.crops)
        return hashlib.sha256(content.tobytes() + self.targets.astype("i1").tobytes()).hexdigest()


@dataclass(frozen=True)
class Dataset:
    name: str
    labels: tuple[str, ...]
    splits: dict[str, Split]  # some of train, validation, test

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise DataError(f"{self.name} has no {name} split; it has {', '.join(self.splits)}.")
        return self.splits[name]

    def whole(self) -> Split:
        """Every split's faces, one split after another."""
        return Split.join(list(self.splits.values()))

    def counts(self, split: str) -> dict[str, int]:
        targets = self.split(split).targets
        return {label: int((targets == index).sum()) for index, label in enumerate(self.labels)}

    def for_training(self, seed: int) -> "Dataset":
        """Labelled faces only, with a validation split that has every class, cut from train if need be."""
        if len(self.labels) < 2:
            raise DataError(f"Training needs at least two classes; {self.name} has only {self.labels[0]}.")
        if few := [label for label, count in self.counts("train").items() if count < 3]:
            raise DataError(f"Training needs at least 3 faces of each class; {', '.join(few)} has fewer.")
        splits = {k: Split(s.crops, s.targets).take(s.targets != UNLABELLED) for k, s in self.splits.items()}
        if "validation" not in splits or not all(self.counts("validation").values()):
            train, random = splits["train"], np.random.default_rng(seed)
            held = np.zeros(len(train), bool)
            for index in range(len(self.labels)):
                rows = np.flatnonzero(train.targets == index)
                held[random.choice(rows, max(1, round(VALIDATION_SHARE * len(rows))), replace=False)] = True
            splits |= {"train": train.take(~held), "validation": train.take(held)}
        return replace(self, splits=splits)
