"""Findings as tables: each claim beside what came out, and what each part of a method adds."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np

from leaderboard.papers.experiments import MEAN_RECALL, PAPERS, PARTS, RIVALS_FROM, WHOLE, claims_of
from leaderboard.papers.findings import Finding
from leaderboard.papers.sources import SOURCES

Row = dict[str, Any]


def claim_rows(findings: Sequence[Finding], methods: Sequence[str] = PAPERS) -> list[Row]:
    """One row per claim, and per dataset that we add. What was not run is None."""
    found = {(finding.method, finding.dataset, finding.kind): finding for finding in findings}
    rows = []
    for claim in (claim for method in methods for claim in claims_of(method)):
        paper, strict = (
            found.get((claim.method, claim.dataset, "paper")),
            found.get((claim.method, claim.dataset, "strict")),
        )
        row: Row = {"method": claim.method, "dataset": claim.dataset, "claimed": claim.claimed}
        row |= {"paper_protocol": paper and paper.mean(), "strict_protocol": strict and strict.mean()}
        for name, finding in {"paper": paper, "strict": strict}.items():
            row |= {
                f"{name}_measure": finding and finding.measure,
                f"{name}_spread": finding and finding.spread,
                f"{name}_split": finding and finding.protocol,
                f"{name}_same_person": finding and finding.mean("same_person"),
                f"{name}_same_picture": finding and finding.mean("same_picture"),
                f"{name}_nearest_picture": finding and finding.mean("nearest_picture"),
            }
        either = paper or strict
        row["budget"] = either and either.budget
        row["neutral_from"] = either and either.folds[0].neutral_from
        row["not_run"] = "" if either else claim.not_run or "no result"
        rows.append(row | {"title": SOURCES[claim.method].title, "authors": SOURCES[claim.method].authors})
    return rows


def ablation_rows(findings: Sequence[Finding], methods: Sequence[str] = PAPERS) -> list[Row]:
    """Each variant against the whole method, on the same folds and seeds."""
    rows = []
    for method in methods:
        own = [finding for finding in findings if finding.method == method]
        for whole in (finding for finding in own if finding.variant == WHOLE):
            if whole.kind == "ablation":
                variants = {f.variant: [fold.accuracy for fold in f.folds] for f in own if f.variant != WHOLE}
            elif (whole.dataset, whole.kind) == RIVALS_FROM.get(method):
                variants = {name: [fold.rivals[name] for fold in whole.folds] for name in whole.folds[0].rivals}
            else:
                continue
            rows += [_compared(whole, variant, scores) for variant, scores in variants.items()]
    return rows


def _student_95(freedom: int) -> float:
    """The t that holds 95% between ±t. With t = √freedom · tan θ, the density of θ is as cos θ ^ (freedom − 1)."""
    edges = np.linspace(0, np.pi / 2, 10_001)
    held = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95 * held[-1], held, edges[1:])))


def _compared(whole: Finding, variant: str, scores: list[float]) -> Row:
    changes = [score - fold.accuracy for score, fold in zip(scores, whole.folds, strict=True)]
    change = statistics.fmean(changes)
    margin = _student_95(len(changes) - 1) * statistics.stdev(changes) / len(changes) ** 0.5
    return {
        "method": whole.method,
        "dataset": whole.dataset,
        "variant": variant,
        "part": PARTS.get(variant, variant),
        "measure": whole.measure,
        "accuracy": round(statistics.fmean(scores), 2),
        "whole_method": whole.mean(),
        "change": round(change, 2),
        "margin": round(margin, 2),  # of a paired 95% interval
        "verdict": "within noise" if abs(change) <= margin else "the part hurts" if change > 0 else "the part helps",
        "runs": len(changes),
        "split": whole.protocol,
        "budget": whole.budget,
    }


def percent(value: float) -> str:
    """To one place, but never rounded up to a perfect score."""
    return f"{value:.2f}" if 99.9 < value < 100 else f"{value:.1f}"


def with_spread(row: Row, kind: str) -> str:
    """A claim row's `paper` or `strict` figure, for people to read."""
    mean, spread = row[f"{kind}_protocol"], row[f"{kind}_spread"]
    if mean is None:
        return "–"
    measure = f" ({MEAN_RECALL})" if row[f"{kind}_measure"] == MEAN_RECALL else ""
    return percent(mean) + ("" if spread is None else f" ± {spread:.1f}") + measure
