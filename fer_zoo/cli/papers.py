"""`fer-zoo reproduce`, and the tables of `fer-zoo leaderboard --papers`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fer_models.errors import DataError, InputError, needs_extra
from fer_zoo.cli.options import Commands, command, positive, print_table


def register(commands: Commands) -> None:
    parser = command(commands, "reproduce", reproduce)
    parser.add_argument("method", help="onpp_cnn, gap_svm, cycle_neutral, dmtl or fusion_resnet")
    parser.add_argument("--only", choices=("claims", "ablations"), help="default: both, claims first")
    parser.add_argument("--dataset", action="append", help="repeatable; default: all whose data you added")
    parser.add_argument("--jobs", type=positive, help="folds at once; default: one for each core")
    parser.add_argument("--device", choices=("cpu", "cuda"))
    parser.add_argument("--smoke", action="store_true", help="two folds of two steps, to check the set-up")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="folder in which finished folds are kept")
    parser.add_argument("--output", "-o", type=Path, help="folder for the result files (default: RUNS/papers)")
    parser.add_argument("--record", action="store_true", help="maintainers: make these the built-in results")


def reproduce(args: Namespace) -> None:
    """rerun a paper's experiments under its own protocol and a strict one; run it again to resume"""
    from fer_models.data.registry import canonical_name, load_dataset
    from leaderboard.papers import experiments, findings, tables

    method = args.method.removesuffix(".fer2013")
    if method not in experiments.PAPERS:
        raise InputError(f"'{args.method}' is not one of the papers' methods: {', '.join(experiments.PAPERS)}.")
    if args.record and args.smoke:
        raise InputError("A smoke test's results can't be recorded.")
    with needs_extra("fer-zoo reproduce"):
        from fer_models.training.settings import Settings
        from leaderboard.papers import reproduce as running

    planned = [*experiments.claim_experiments(method), *experiments.ablation_experiments(method)]
    names = sorted({experiment.dataset for experiment in planned})
    if set(wanted := list(map(canonical_name, args.dataset or names))) - set(names):
        raise InputError(f"{method}'s experiments use only these datasets: {', '.join(names)}.")
    planned = [e for e in planned if e.dataset in wanted and (not args.only or args.only in experiments.parts_of(e))]
    load = cache(load_dataset)
    lacking = [running.lacking(experiment, load) for experiment in planned]
    missing = f"Add with `fer-zoo data add NAME PATH`: {'; '.join(sorted(set(lacking) - {''}))}."
    if not (ready := [experiment for experiment, lack in zip(planned, lacking, strict=True) if not lack]):
        raise DataError(f"No experiment's data is here. {missing}" if planned else "No experiment fits those options.")
    if any(lacking):
        print(f"Some experiments are left out for want of data. {missing}", file=sys.stderr)

    settings = Settings(args.runs, device=args.device, smoke=args.smoke)
    folder = findings.SHIPPED if args.record else args.output or settings.folder("papers")
    found = []
    for finding in running.reproduce(ready, settings, args.jobs, load):
        finding.save(folder)
        found.append(finding)
    if args.only != "ablations":
        print_claims(tables.claim_rows(found, [method]))
    print_ablations(tables.ablation_rows(found, [method]))
    print(f"The result files are in {folder}.")


def print_claims(rows: Sequence[dict[str, Any]]) -> None:
    from leaderboard.papers.tables import with_spread

    print_table(
        [
            {key: row[key] for key in ("method", "dataset", "claimed")}
            | {"paper's protocol": with_spread(row, "paper"), "strict protocol": with_spread(row, "strict")}
            | {"training": row["budget"] or f"not run: {row['not_run']}"}
            for row in rows
        ]
    )
    print("\nIn percent, ± one standard deviation over folds; accuracy, except where it says mean recall.\n")
    for method, citation in {row["method"]: f"{row['authors']}. {row['title']}." for row in rows}.items():
        print(f"{method}: {citation}")
    print()


def print_ablations(rows: Sequence[dict[str, Any]]) -> None:
    if rows:
        print_table(
            [
                {
                    key.replace("_", " "): row[key]
                    for key in ("method", "dataset", "variant", "accuracy", "whole_method")
                }
                | {
                    "change": f"{row['change']:+.1f} ± {row['margin']:.1f}",
                    "part": row["part"],
                    "verdict": row["verdict"],
                }
                for row in rows
            ]
        )
        print("\nA change is the variant's score less the whole method's on the same folds, ± its 95% interval.\n")
