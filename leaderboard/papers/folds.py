"""Dealing a dataset into one run's training and test faces."""

from dataclasses import dataclass

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from fer_models.data.dataset import Dataset, Split
from fer_models.errors import DataError
from fer_models.faces.align import as_input
from fer_models.labels import ALL
from fer_models.training.augment import warp
from leaderboard.papers.experiments import Protocol

COPY_STRENGTH = 0.5  # up to 7.5°, 10% zoom and 5% shift
NEUTRAL = ALL.index("neutral")


@dataclass(frozen=True)
class Deal:
    """Targets index `labels.ALL`. The column `pictures` numbers the distinct pictures that faces were copied from."""

    train: Split
    test: Split

    def shared(self, column: str) -> float | None:
        """The percentage of test faces whose person, or picture, is also in training."""
        if column not in self.test.extra:
            return None
        return 100 * float(np.isin(self.test.extra[column], self.train.extra[column]).mean())


def pooled(dataset: Dataset) -> Split:
    """Every face in one table, with the column `split` saying where each came from."""
    whole = dataset.whole()
    pictures = np.unique([crop.tobytes() for crop in whole.crops], return_inverse=True)[1]
    origin = np.repeat(list(dataset.splits), [len(split) for split in dataset.splits.values()])
    targets = np.array([ALL.index(label) for label in dataset.labels])[whole.targets]
    return Split(whole.crops, targets, whole.extra | {"pictures": pictures, "split": origin})


def deal(dataset: Dataset, protocol: Protocol, run: int) -> Deal:
    seed, fold = divmod(run, protocol.folds)
    torch.manual_seed(seed)
    faces = pooled(dataset)
    if protocol.per_class:
        faces = faces.take(faces.targets != NEUTRAL)
    growth = (protocol.enlarged_to or 0) / len(faces)

    if protocol.split == "pictures":
        faces = _enlarged(_balanced(faces, protocol.per_class, seed), growth)
        folds = StratifiedKFold(protocol.folds, shuffle=True, random_state=seed).split(faces.crops, faces.targets)
        return Deal(*map(faces.take, list(folds)[fold]))
    if protocol.split == "people":
        if len(np.unique(faces.extra.get("subjects", ()))) < protocol.folds:
            raise DataError(f"{dataset.name} must name at least {protocol.folds} people to be split by person.")
        splitter = StratifiedGroupKFold(protocol.folds, shuffle=True, random_state=seed)
        train, test = map(faces.take, list(splitter.split(faces.crops, faces.targets, faces.extra["subjects"]))[fold])
    else:
        train, test = (faces.take(faces.extra["split"] == name) for name in ("train", protocol.split))
    return Deal(_enlarged(_balanced(train, protocol.per_class, seed), growth), test)


def _balanced(faces: Split, most: int | None, seed: int) -> Split:
    if not most:
        return faces
    order = np.random.default_rng(seed).permutation(len(faces))
    classes = [order[faces.targets[order] == target] for target in np.unique(faces.targets)]
    return faces.take(np.concatenate([rows[: min(most, *map(len, classes))] for rows in classes]))


def _enlarged(faces: Split, growth: float) -> Split:
    """The faces, followed by as many affine copies as make `growth` times their number."""
    if growth <= 1:
        return faces
    copies = faces.take(np.arange(round((growth - 1) * len(faces))) % len(faces))
    warped = warp(torch.from_numpy(as_input(copies.crops)), COPY_STRENGTH)
    crops = warped.permute(0, 2, 3, 1).reshape(copies.crops.shape).mul(255).round().byte().numpy()
    return Split.join([faces, Split(crops, copies.targets, copies.extra)])


def with_neutral(train: Split, donor: Dataset, seed: int) -> tuple[Split, str]:
    """Training faces that include neutral ones, and where those came from."""
    if NEUTRAL in train.targets:
        return train, "the training folds"
    if "first_frames" in train.extra:
        crops, source = np.unique(train.extra["first_frames"], axis=0), "the training sequences' first frames"
    else:
        pool = donor.split("train")
        crops = np.random.default_rng(seed).permutation(pool.crops[pool.targets == donor.labels.index("neutral")])
        crops, source = crops[: np.bincount(train.targets).max()], f"{donor.name}'s training set"
    return Split.join([train, Split(crops, np.full(len(crops), NEUTRAL))]), source
