"""What every loader returns."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from fer_models.checkpoints.spec import Spec
from fer_models.errors import DataError
from fer_models.faces.align import Portrait, cut_faces

SPLITS = ("train", "validation", "test")
UNLABELLED = -1
VALIDATION_SHARE = 0.15


def column_of(portraits: Iterable[Portrait | None]) -> np.ndarray:
    return np.fromiter(portraits, object)


@dataclass(frozen=True)
class Split:
    """Faces and, for each, an index into the dataset's labels."""

    crops: np.ndarray  # source pixels: portraits, or one uint8 array of ready-cut faces. After `at`, always the latter
    targets: np.ndarray
    # More columns. `votes` is FER+'s, `subjects` numbers the people, `files` and `names` hash the source files
    # and their names, and `first_frames` is the neutral start of each face's sequence.
    extra: dict[str, np.ndarray] = field(default_factory=dict)
    cut_to: Spec | None = None  # set once `crops` are no longer the source pixels

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: np.ndarray) -> "Split":
        extra = {name: column[rows] for name, column in self.extra.items()}
        return Split(self.crops[rows], self.targets[rows], extra, self.cut_to)

    @staticmethod
    def join(splits: "list[Split]") -> "Split":
        """One after another, with the columns that all of them have."""
        names = [name for name in splits[0].extra if all(name in split.extra for split in splits)]
        extra = {name: np.concatenate([split.extra[name] for split in splits]) for name in names}
        crops, targets = np.concatenate([s.crops for s in splits]), np.concatenate([s.targets for s in splits])
        return Split(crops, targets, extra, splits[0].cut_to)

    def source_for(self, spec: Spec) -> np.ndarray:
        """The faces to cut to `spec`. Crops never stand in for pixels that they have lost."""
        kept = self.cut_to
        if kept and (spec.size > kept.size or spec.channels > kept.channels or spec.alignment != kept.alignment):
            raise DataError(
                f"This dataset was kept as {_in_words(kept)} crops, and {_in_words(spec)} ones can't be made of "
                "those. Add it again from its pictures, which are now kept whole: fer-zoo data add NAME PATH"
            )
        return self.crops

    def at(self, spec: Spec) -> "Split":
        """With the faces as one array of the crops that `spec` asks for."""
        extra = {name: cut_faces(self.extra[name], spec) for name in self.extra.keys() & {"first_frames"}}
        return Split(cut_faces(self.source_for(spec), spec), self.targets, self.extra | extra, spec)

    def digest(self) -> str:
        """SHA-256 of the pictures and labels, in order. Files stand for their faces, which vary with the detector."""
        return self._hashed(self.extra.get("files", self.crops))

    def listing(self) -> str | None:
        """SHA-256 of the pictures' names and labels, in order, which every faithful copy shares."""
        return self._hashed(self.extra["names"]) if "names" in self.extra else None

    def _hashed(self, content: np.ndarray) -> str:
        return hashlib.sha256(content.tobytes() + self.targets.astype("i1").tobytes()).hexdigest()


def _in_words(spec: Spec) -> str:
    return f"{spec.size}-pixel {'grey' if spec.channels == 1 else 'colour'}"


@dataclass(frozen=True)
class Dataset:
    name: str
    labels: tuple[str, ...]
    splits: dict[str, Split]  # some of train, validation, test
    # What was left out, in a dataset that has just been read: the faceless pictures' paths, and the others' errors.
    faceless: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()

    def split(self, name: str) -> Split:
        if name not in self.splits:
            raise DataError(f"{self.name} has no {name} split; it has {', '.join(self.splits)}.")
        return self.splits[name]

    def at(self, spec: Spec) -> "Dataset":
        return replace(self, splits={name: split.at(spec) for name, split in self.splits.items()})

    def held_out(self) -> tuple[str, Split]:
        """The split to score a model on, and its name: test, else validation, else the only one."""
        name = next(name for name in reversed(SPLITS) if name in self.splits)
        return name, self.splits[name]

    def whole(self) -> Split:
        """Every split's faces, one split after another."""
        return Split.join(list(self.splits.values()))

    def counts(self, split: str) -> dict[str, int]:
        targets = self.split(split).targets
        return {label: int((targets == index).sum()) for index, label in enumerate(self.labels)}

    def for_training(self, seed: int, spec: Spec) -> "Dataset":
        """Labelled faces only, cut to `spec`. Validation has every class, and is taken from train if need be."""
        if len(self.labels) < 2:
            raise DataError(f"Training needs at least two classes; {self.name} has only {self.labels[0]}.")
        if few := [label for label, count in self.counts("train").items() if count < 3]:
            raise DataError(f"Training needs at least 3 faces of each class; {', '.join(few)} has fewer.")
        splits = {k: replace(s, extra={}).take(s.targets != UNLABELLED) for k, s in self.splits.items()}
        if "validation" not in splits or not all(self.counts("validation").values()):
            train, random = splits["train"], np.random.default_rng(seed)
            held = np.zeros(len(train), bool)
            for index in range(len(self.labels)):
                rows = np.flatnonzero(train.targets == index)
                held[random.choice(rows, max(1, round(VALIDATION_SHARE * len(rows))), replace=False)] = True
            splits |= {"train": train.take(~held), "validation": train.take(held)}
        return replace(self, splits=splits).at(spec)
