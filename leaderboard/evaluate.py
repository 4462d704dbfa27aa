"""Running a model over benchmarks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leaderboard.benchmarks import Benchmark
from leaderboard.contenders import Contender
from leaderboard.metrics import score
from leaderboard.predictions import Predictions
from leaderboard.results import Result


@dataclass(frozen=True)
class Evaluation:
    result: Result
    predictions: Predictions
    pinned: bool  # whether the data was the board's own copy


def evaluate(contender: Contender, benchmarks: Sequence[Benchmark], timed: bool = True) -> Iterator[Evaluation]:
    entry = contender.entry
    predicted: dict[bytes, Predictions] = {}  # three of the benchmarks show the same pictures
    for benchmark in benchmarks:
        test, pinned = benchmark.load()
        if (pictures := test.crops.tobytes()) not in predicted:
            predicted[pictures] = contender.predict(test.crops)
        if timed and not entry.runtime:
            from leaderboard.timing import measure  # the only part that needs torch

            entry = entry.model_copy(update={"runtime": measure(contender.function, test.crops)})
        result = Result(
            tier="reproduced",
            benchmark=benchmark.name,
            entry=entry,
            data_sha256=benchmark.sha256 if pinned else "",
            metrics=score(predicted[pictures], test.targets, benchmark.labels),
        )
        yield Evaluation(result, predicted[pictures], pinned)
