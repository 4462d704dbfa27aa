"""Two results on the same faces, side by side."""

from typing import Any

from fer_models.errors import InputError
from leaderboard.metrics import SIGNIFICANT, lead, mcnemar, only_right
from leaderboard.results import OWN, Result


def compared(first: Result, second: Result) -> dict[str, Any]:
    """Plain values. `difference` and its `interval` are in points of accuracy; `better` is None if it is too close."""
    a, b = first.metrics, second.metrics
    assert a and b
    own = first.benchmark.startswith(OWN) and second.benchmark.startswith(OWN)
    if not own and first.benchmark != second.benchmark:
        raise InputError(f"A paired test needs the same faces, not {first.benchmark} and {second.benchmark}.")
    if (first.data_sha256, a.faces) != (second.data_sha256, b.faces):
        raise InputError("A paired test needs the same faces, and these two were scored on different pictures.")
    (difference, *interval), p = lead(a, b), mcnemar(a, b)
    sides = [
        {"model": result.entry.name, "alone_right": alone}
        | metrics.model_dump(include={"accuracy", "interval", "mean_recall", "recall"})
        for result, metrics, alone in zip((first, second), (a, b), only_right(a, b), strict=True)
    ]
    return {
        "faces": first.benchmark.removeprefix(OWN),
        "n": a.faces,
        "first": sides[0],
        "second": sides[1],
        "difference": difference,
        "interval": interval,
        "p": p,
        "better": (first if difference > 0 else second).entry.name if p < SIGNIFICANT else None,
    }
