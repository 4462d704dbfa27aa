"""The ranking. Each tier is ranked on its own, so that none is mixed silently with another."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import groupby, zip_longest
from typing import Any

from fer_models.storage import spreadsheet_text
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.metrics import mcnemar
from leaderboard.results import TIERS, Result, shipped_results
from leaderboard.store import Store
from leaderboard.submit import rescore

Row = dict[str, Any]


def results(store: Store, benchmark: str | None = None) -> list[Result]:
    """Shipped results and submissions, pending ones too, by benchmark, then tier, then accuracy."""
    rescore(store, seconds=0.5)
    everything = [*shipped_results(), *store.standing()]
    names, tiers = [benchmark] if benchmark else list(BENCHMARKS), list(TIERS)
    return sorted(
        (result for result in everything if result.benchmark in names),
        key=lambda r: (names.index(r.benchmark), tiers.index(r.tier), -(r.accuracy or 0)),
    )


def rows(ordered: Iterable[Result]) -> list[Row]:
    """Flat public rows of the results that have a figure. `p_next` tests each against the one below it."""
    table = []
    known = (result for result in ordered if result.accuracy is not None)
    for _, group in groupby(known, key=lambda result: (result.benchmark, result.tier)):
        ranked, rank, above = list(group), 0, None
        for place, (result, below) in enumerate(zip_longest(ranked, ranked[1:]), start=1):
            rank, above = rank if result.accuracy == above else place, result.accuracy
            table.append(_row(result, rank, below))
    return table


def _row(result: Result, rank: int, below: Result | None) -> Row:
    entry, metrics, runtime = result.entry, result.metrics, result.entry.runtime
    return {
        "benchmark": result.benchmark,
        "tier": result.tier,
        "rank": rank,
        "name": entry.name,
        "accuracy": result.accuracy,
        "accuracy_low": metrics and metrics.interval[0],
        "accuracy_high": metrics and metrics.interval[1],
        "p_next": mcnemar(metrics, below.metrics) if metrics and below and below.metrics else None,
        "mean_recall": metrics and metrics.mean_recall,
        "macro_f1": metrics and metrics.macro_f1,
        "calibration_error": metrics and metrics.calibration_error,
        "parameters": entry.parameters,
        "macs": entry.macs,
        "file_bytes": entry.file_bytes,
        "one_face_ms": runtime and runtime.one_face_ms,
        "batched_ms": runtime and runtime.batched_ms,
        "runtime_ratio": runtime and runtime.ratio,
        "hardware": runtime and runtime.hardware,
        "training_data": entry.training_data,
        "pretraining": entry.pretraining,
        "note": entry.note,
        "link": entry.link,
        "owner": result.owner,
        "id": result.id,
    }


def beats_next(row: Row) -> str:
    return "" if row["p_next"] is None else "yes" if row["p_next"] < 0.05 else "too close"


def pareto_front(table: Sequence[Row]) -> list[Row]:
    """The timed rows that no other beats on both speed and accuracy, fastest first."""
    front: list[Row] = []
    for row in sorted((r for r in table if r["runtime_ratio"]), key=lambda r: (r["runtime_ratio"], -r["accuracy"])):
        if not front or row["accuracy"] > front[-1]["accuracy"]:
            front.append(row)
    return front


def to_csv(table: Sequence[Row]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([list(row) for row in table[:1]])
    writer.writerows([spreadsheet_text(v) if isinstance(v, str) else v for v in row.values()] for row in table)
    return out.getvalue()
