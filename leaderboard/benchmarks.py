"""What the board measures: each benchmark is a pinned test split, and what is done to it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fer_models.data.dataset import UNLABELLED, Split
from fer_models.data.registry import KNOWN, canonical_name, dataset_file, load_dataset
from fer_models.errors import InputError
from fer_models.labels import ALL, BASIC
from fer_models.storage import home, write_bytes
from leaderboard import corruptions, predictions

# How an entry's training data may name each set of pictures.
_MENTIONS = {"fer2013": r"fer\W?(20)?13|fer\W?plus|fer\+", "rafdb": r"\braf", "ckplus": r"\bck|cohn", "jaffe": "jaffe"}


@dataclass(frozen=True)
class Benchmark:
    name: str
    title: str
    about: str
    dataset: str = "fer2013"
    ids: int = 3589  # predictions are for ids 0 to ids − 1: the rows of the test split
    labels: tuple[str, ...] = BASIC
    corruption: Callable[[np.ndarray, np.random.RandomState], np.ndarray] | None = None
    without_training_copies: bool = False

    @property
    def sha256(self) -> str:
        """The hash of the pictures and labels that the built-in results are on."""
        return KNOWN[self.dataset].digests["test"]

    @property
    def damage(self) -> str:
        return self.corruption.__name__ if self.corruption else ""

    @property
    def source(self) -> str:
        """The dataset that its pictures come from."""
        return "fer2013" if self.dataset == "ferplus" else self.dataset

    @property
    def pictures(self) -> tuple[str, str]:
        """Equal for benchmarks that show the same pictures, which one predictions file may serve."""
        return self.source, self.damage

    def is_among(self, training_data: str) -> bool:
        return re.search(_MENTIONS[self.source], training_data.replace("_", " "), re.IGNORECASE) is not None

    @property
    def id_order(self) -> str:
        if self.source == "fer2013":
            return "Ids count the PrivateTest rows of fer2013.csv, from 0."
        return "Ids count the test pictures in the order of their file names, from 0."

    @property
    def hand_in(self) -> str:
        return (
            f"A CSV file with {self.ids:,} rows and the columns id and label, or id and a probability for each class. "
            f"The classes are {', '.join(self.labels)}. {self.id_order} "
            f"`fer-zoo data export {self.name} DIR` writes the pictures by id, and `fer-zoo evaluate` writes this file."
        )

    def template(self) -> str:
        return predictions.template(self.ids)

    def load(self) -> tuple[Split, bool, str]:
        """The operator's copy, with targets that index `labels`; whether it is the pinned one; and its own hash."""
        dataset = load_dataset(self.dataset, ("train", "test") if self.without_training_copies else ("test",))
        test = dataset.split("test")
        pinned, digest = KNOWN[self.dataset].is_pinned(test), test.digest()
        if self.without_training_copies:
            train = dataset.split("train").at(corruptions.SPEC)
            seen = {crop.tobytes() for crop in train.crops}
            copied = [crop.tobytes() in seen for crop in test.at(corruptions.SPEC).crops]
            test = replace(test, targets=np.where(copied, UNLABELLED, test.targets))
        if self.corruption:
            random, spoiled = np.random.RandomState(), []
            for id_, crop in enumerate(test.at(corruptions.SPEC).crops):
                random.seed(id_)
                spoiled.append(self.corruption(crop, random))
            test = replace(test, crops=np.stack(spoiled))
        return test, pinned, digest

    @property
    def key_file(self) -> str:
        """Under FER_ZOO_HOME, for a server that has the labels but not the pictures."""
        return f"keys/{self.name}.json"

    def answer_key(self) -> np.ndarray | None:
        """The targets of the pinned copy, from the operator's dataset or from a key exported from it."""
        for file in (dataset_file(self.dataset), home() / self.key_file):
            with suppress(OSError, ValueError, KeyError, TypeError):  # absent or damaged: submissions wait
                if (key := _read_key(self, file, file.stat().st_mtime_ns)) is not None:
                    return key
        return None

    def has_key(self) -> bool:
        return self.answer_key() is not None

    def export_key(self) -> bytes | None:
        key = self.answer_key()
        return (
            None if key is None else json.dumps({"format": 1, "sha256": self.sha256, "targets": key.tolist()}).encode()
        )


@lru_cache(32)
def _read_key(benchmark: Benchmark, file: Path, _modified: int) -> np.ndarray | None:
    if file.suffix == ".json":
        key = json.loads(file.read_bytes())
        return (
            np.array(key["targets"])
            if (key["sha256"], len(key["targets"])) == (benchmark.sha256, benchmark.ids)
            else None
        )
    test, pinned, _ = replace(benchmark, corruption=None).load()
    return test.targets if pinned else None


def keep_keys(dataset: str) -> None:
    """Write out the answer keys that a dataset gives, so that they outlast it."""
    for benchmark in BENCHMARKS.values():
        if benchmark.dataset == canonical_name(dataset) and (key := benchmark.export_key()):
            write_bytes(home() / benchmark.key_file, key)


_DAMAGED = {
    "blurred": corruptions.blur,
    "noisy": corruptions.noise,
    "dark": corruptions.dark,
    "partly hidden": corruptions.occlusion,
    "turned": corruptions.rotation,
}
_DECLARED = (
    Benchmark("fer2013", "FER2013", "FER2013's PrivateTest: 3,589 faces from the web, with the original labels."),
    Benchmark(
        "fer2013-clean",
        "FER2013, no copies",
        "FER2013's PrivateTest without its 288 exact copies of training images.",
        without_training_copies=True,
    ),
    Benchmark(
        "ferplus",
        "FER+",
        "The 3,153 PrivateTest faces on which FER+'s ten voters have a majority; eight classes.",
        "ferplus",
        labels=ALL,
    ),
    Benchmark(
        "rafdb", "RAF-DB", "RAF-DB's 3,068 aligned test faces, for models never trained on RAF-DB.", "rafdb", 3068
    ),
    Benchmark(
        "ckplus",
        "CK+",
        "CK+: 981 posed frames of 118 people, with no neutral class, for models never trained on CK+.",
        "ckplus",
        981,
        tuple(label for label in ALL if label != "neutral"),
    ),
    Benchmark(
        "jaffe",
        "JAFFE",
        "JAFFE: 213 posed photos of 10 women, detected and aligned, for models never trained on JAFFE.",
        "jaffe",
        213,
    ),
    *(
        Benchmark(
            f"fer2013-{spoil.__name__}",
            f"FER2013, {word}",
            f"FER2013's PrivateTest with {spoil.__doc__}.",
            corruption=spoil,
        )
        for word, spoil in _DAMAGED.items()
    ),
)
BENCHMARKS = {benchmark.name: benchmark for benchmark in _DECLARED}


def get_benchmark(name: str) -> Benchmark:
    if (benchmark := BENCHMARKS.get(canonical_name(name))) is None:
        raise InputError(f"There is no benchmark '{name[:80]}'. Choose from: {', '.join(BENCHMARKS)}.")
    return benchmark
