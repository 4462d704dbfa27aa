"""The ranking. Each tier is ranked on its own, so that none is mixed silently with another."""

import csv
import io
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

from fer_models.labels import ALL
from fer_models.storage import spreadsheet_text
from leaderboard.benchmarks import BENCHMARKS, get_benchmark
from leaderboard.metrics import SIGNIFICANT, mcnemar
from leaderboard.results import TIERS, Result, shipped_results
from leaderboard.store import Store
from leaderboard.submit import rescore

Row = dict[str, Any]

UNSEEN = ("rafdb", "ckplus", "jaffe")
UNSEEN_ABOUT = (
    "The mean over RAF-DB, CK+ and JAFFE, which the model was not trained on: the best guide here to how it will do "
    "on your own photos. A model that lacks one of the three, or trained on one, has no rank."
)


def results(store: Store, benchmark: str | None = None) -> list[Result]:
    """Shipped results and submissions, pending ones too, by benchmark, then tier, then accuracy."""
    rescore(store, seconds=0.5)
    everything = [*shipped_results(), *store.standing()]
    names, tiers = [benchmark] if benchmark else list(BENCHMARKS), list(TIERS)
    return sorted(
        (result for result in everything if result.benchmark in names),
        key=lambda r: (names.index(r.benchmark), tiers.index(r.tier), -(r.accuracy or 0)),
    )


def table(store: Store, name: str) -> list[Row]:
    """The rows of one benchmark, or of "unseen"."""
    return unseen_rows(results(store)) if name.lower() == "unseen" else rows(results(store, get_benchmark(name).name))


def rows(ordered: Iterable[Result]) -> list[Row]:
    """Flat public rows of the results that have a figure. `p_next` tests each against the first of the next rank."""
    listed = []
    known = (result for result in ordered if result.accuracy is not None)
    for _, group in groupby(known, key=lambda result: (result.benchmark, result.tier)):
        ranks, rank = [list(tied) for _, tied in groupby(group, key=lambda result: result.accuracy)], 1
        for tied, below in zip(ranks, [*(tied[0] for tied in ranks[1:]), None], strict=True):
            listed += [_row(result, rank, below) for result in tied]
            rank += len(tied)
    return listed


def unseen_rows(everything: Iterable[Result]) -> list[Row]:
    """A row for each model, with its means over those of UNSEEN that it was not trained on."""
    by_model: dict[tuple[str, str, str], list[Result]] = defaultdict(list)
    for result in everything:
        if result.benchmark in UNSEEN and result.metrics:
            by_model[result.tier, result.owner, result.entry.name.casefold()].append(result)
    listed: list[Row] = []
    for own in by_model.values():
        training_data = " ".join(result.entry.training_data for result in own)
        if unseen := [_row(r, None, None) for r in own if not BENCHMARKS[r.benchmark].is_among(training_data)]:
            means = {
                key: round(statistics.fmean(row[key] for row in unseen), 2)
                for key in ("accuracy", "mean_recall", "macro_f1")
            }
            blank = dict.fromkeys(("accuracy_low", "accuracy_high", "recall", "calibration_error"))
            datasets = {row["benchmark"]: row["accuracy"] for row in unseen}
            other_pixels = any(row["other_pixels"] for row in unseen)
            listed.append(
                unseen[0] | means | blank | {"benchmark": "unseen", "other_pixels": other_pixels, "datasets": datasets}
            )
    # Means over different datasets don't compare, so only those over all of them are ranked.
    listed.sort(key=lambda row: (list(TIERS).index(row["tier"]), len(row["datasets"]) < len(UNSEEN), -row["accuracy"]))
    for _, ranked in groupby((row for row in listed if len(row["datasets"]) == len(UNSEEN)), lambda row: row["tier"]):
        ranks: dict[float, int] = {}
        for place, row in enumerate(ranked, start=1):
            row["rank"] = ranks.setdefault(row["accuracy"], place)
    return listed


def _row(result: Result, rank: int | None, below: Result | None) -> Row:
    entry, metrics, runtime = result.entry, result.metrics, result.entry.runtime
    benchmark = BENCHMARKS[result.benchmark]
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
        "hardware": (runtime and runtime.hardware) or entry.hardware or None,
        "training_data": entry.training_data,
        "pretraining": entry.pretraining,
        "note": entry.note,
        "link": entry.link,
        "owner": result.owner,
        "id": result.id,
        "next": below and below.entry.name,
        "trained_on": benchmark.is_among(entry.training_data),
        "trained_under_damage": benchmark.damage in entry.damage,
        "other_pixels": result.data_sha256 not in ("", benchmark.sha256),
        "recall": metrics and metrics.recall,
    }


def beats_next(row: Row) -> str:
    return "" if row["p_next"] is None else "yes" if row["p_next"] < SIGNIFICANT else "too close"


def pareto_front(listed: Sequence[Row]) -> list[Row]:
    """The timed rows that no other beats on both speed and accuracy, fastest first."""
    front: list[Row] = []
    for row in sorted((r for r in listed if r["runtime_ratio"]), key=lambda r: (r["runtime_ratio"], -r["accuracy"])):
        if not front or row["accuracy"] > front[-1]["accuracy"]:
            front.append(row)
    return front


def to_csv(listed: Sequence[Row]) -> str:
    out, flat = io.StringIO(), [_flat(row) for row in listed]
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([list(row) for row in flat[:1]])
    writer.writerows([spreadsheet_text(v) if isinstance(v, str) else v for v in row.values()] for row in flat)
    return out.getvalue()


def _flat(row: Row) -> Row:
    row = dict(row)
    for key, prefix, names in (("recall", "recall", ALL), ("datasets", "accuracy", UNSEEN)):
        if key in row:
            values = row.pop(key) or {}
            row |= {f"{prefix}_{name}": values.get(name) for name in names}
    return row
