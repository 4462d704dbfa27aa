"""What the board measures: each benchmark is a pinned test split, and what is done to it."""

import json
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
from fer_models.storage import home
from leaderboard import corruptions


@dataclass(frozen=True)
class Benchmark:
    name: str
    about: str
    dataset: str = "fer2013"
    ids: int = 3589  # predictions are for ids 0 to ids − 1: the rows of the test split
    labels: tuple[str, ...] = BASIC
    corruption: Callable[[np.ndarray, np.random.RandomState], np.ndarray] | None = None
    without_training_copies: bool = False

    @property
    def sha256(self) -> str:
        """The content hash of the test split that the board's figures are on."""
        return KNOWN[self.dataset].digests["test"]

    def load(self) -> tuple[Split, bool]:
        """The operator's copy, with targets that index `labels`, and whether it is the pinned one."""
        dataset = load_dataset(self.dataset)
        test = dataset.split("test")
        pinned = test.digest() == self.sha256
        if self.without_training_copies:
            seen = {crop.tobytes() for crop in dataset.split("train").crops}
            copied = [crop.tobytes() in seen for crop in test.crops]
            test = replace(test, targets=np.where(copied, UNLABELLED, test.targets))
        if self.corruption:
            spoiled = [self.corruption(crop, np.random.RandomState(id_)) for id_, crop in enumerate(test.crops)]
            test = replace(test, crops=np.stack(spoiled))
        return test, pinned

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
    test, pinned = replace(benchmark, corruption=None).load()
    return test.targets if pinned else None


_DECLARED = (
    Benchmark("fer2013", "FER2013's PrivateTest: 3,589 faces from the web, with the original labels."),
    Benchmark(
        "fer2013-clean",
        "FER2013's PrivateTest without its 288 exact copies of training images.",
        without_training_copies=True,
    ),
    Benchmark(
        "ferplus",
        "The 3,153 PrivateTest faces on which FER+'s ten voters have a majority; eight classes.",
        "ferplus",
        labels=ALL,
    ),
    Benchmark("rafdb", "RAF-DB's 3,068 aligned test faces, for models never trained on RAF-DB.", "rafdb", 3068),
    Benchmark(
        "ckplus",
        "CK+48: 981 posed frames of 118 people, with no neutral class, for models never trained on CK+.",
        "ckplus",
        981,
        tuple(label for label in ALL if label != "neutral"),
    ),
    Benchmark(
        "jaffe",
        "JAFFE: 213 posed photos of 10 women, detected and aligned, for models never trained on JAFFE.",
        "jaffe",
        213,
    ),
    *(
        Benchmark(f"fer2013-{spoil.__name__}", f"FER2013's PrivateTest with {spoil.__doc__}.", corruption=spoil)
        for spoil in (
            corruptions.blur,
            corruptions.noise,
            corruptions.dark,
            corruptions.occlusion,
            corruptions.rotation,
        )
    ),
)
BENCHMARKS = {benchmark.name: benchmark for benchmark in _DECLARED}


def get_benchmark(name: str) -> Benchmark:
    if (benchmark := BENCHMARKS.get(canonical_name(name))) is None:
        raise InputError(f"There is no benchmark '{name[:80]}'. Choose from: {', '.join(BENCHMARKS)}.")
    return benchmark
