"""`fer-zoo compare`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fer_models.errors import InputError
from fer_models.storage import terminal_text
from fer_zoo.cli.data import report_left_out
from fer_zoo.cli.evaluate import CONTENDER_HELP, add_shared, chosen_benchmarks, opened
from fer_zoo.cli.options import Commands, command, print_table

if TYPE_CHECKING:
    from leaderboard.results import Result


def register(commands: Commands) -> None:
    parser = command(commands, "compare", compare)
    parser.add_argument("first", help=f"a result file of `evaluate`; or {CONTENDER_HELP}")
    parser.add_argument("second", help="the same")
    add_shared(parser)


def compare(args: Namespace) -> int:
    """two models or results on the same faces, with a paired test"""
    from fer_models.data.registry import open_data
    from leaderboard.comparison import compared
    from leaderboard.evaluate import Evaluator
    from leaderboard.results import OWN

    sides = args.first, args.second
    saved = {side: _read(Path(side)) for side in sides if side.lower().endswith(".json")}
    if saved and args.benchmark:
        raise InputError("A result file names its own benchmark, so --benchmark goes only with two models.")
    dataset = open_data(args.data, held_out=True) if args.data and set(sides) - set(saved) else None
    names = args.benchmark or [result.benchmark for result in saved.values()]

    def results(side: str) -> "list[Result]":
        if side in saved:
            return [saved[side]]
        if not dataset and names and names[0].startswith(OWN):
            raise InputError(f"That result is on faces of your own. Give --data, so that {side} can see them too.")
        benchmarks = [] if dataset else chosen_benchmarks(names)
        with opened(side, args) as contender:
            evaluator = Evaluator(contender)
            return [evaluator.on_own(dataset).result] if dataset else [evaluator.on(b).result for b in benchmarks]

    comparisons = [compared(*pair) for pair in zip(*map(results, sides), strict=True)]
    if args.format == "json":
        print(json.dumps(comparisons, indent=1))
    for comparison in comparisons if args.format == "table" else ():
        _print(comparison)
    return report_left_out(dataset) if dataset else 0


def _read(file: Path) -> "Result":
    from leaderboard.submit import result_in

    if not ((result := result_in(file.read_bytes())) and result.metrics):
        raise InputError(f"{file} is not a result with scores from `fer-zoo evaluate`.")
    return result


def _print(comparison: dict[str, Any]) -> None:
    sides = comparison["first"], comparison["second"]
    print(f"{terminal_text(comparison['faces'])}: n = {comparison['n']:,}\n")
    print_table(
        [
            {"model": side["model"], "accuracy": side["accuracy"]}
            | {"95% interval": "{:.1f}–{:.1f}".format(*side["interval"]), "mean recall": side["mean_recall"]}
            | {"alone right": side["alone_right"]}
            | {f"{terminal_text(label)} recall": round(recall, 1) for label, recall in side["recall"].items()}
            for side in sides
        ]
    )
    (low, high), p = comparison["interval"], comparison["p"]
    verdict = f"{comparison['better']} is better" if comparison["better"] else "too close to call"
    print(
        f"\nFirst less second: {comparison['difference']:+.1f} points (95% interval {low:+.1f} to {high:+.1f}). "
        f"Exact McNemar test, p {'< 0.001' if p < 0.001 else f'= {p:.3f}'}: {terminal_text(verdict)}.\n"
    )
