"""One model's scores in the terminal, class by class."""

from typing import TYPE_CHECKING

from fer_models.storage import terminal_text

if TYPE_CHECKING:
    from leaderboard.results import Metrics


def interval(metrics: "Metrics") -> str:
    return "{:.1f}–{:.1f}".format(*metrics.interval)


def print_scores(metrics: "Metrics", title: str) -> None:
    """The summary, then a row for each true class: its recall, and how many of its faces got each answer."""
    from tabulate import tabulate

    names = [terminal_text(name) for name in (*metrics.labels, "(none)")]
    given = [i for i, name in enumerate(names) if name in metrics.recall or any(row[i] for row in metrics.confusion)]
    rows = [
        [name, sum(counts), metrics.recall[label], *(counts[index] for index in given)]
        for label, name, counts in zip(metrics.labels, names, metrics.confusion, strict=False)
        if label in metrics.recall
    ]
    print(
        f"{terminal_text(title)}: n = {metrics.faces:,}, accuracy {metrics.accuracy:.2f}% "
        f"(95% interval {interval(metrics)}), mean recall {metrics.mean_recall:.2f}%\n"
    )
    headers = ["true class", "n", "recall", f"read as: {names[given[0]]}", *(names[index] for index in given[1:])]
    print(tabulate(rows, headers, floatfmt=".1f", intfmt=",", disable_numparse=[0]), end="\n\n")
