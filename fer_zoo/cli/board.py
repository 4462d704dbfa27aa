"""`fer-zoo leaderboard` and `fer-zoo submit`."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fer_models.errors import FerZooError, InputError
from fer_models.storage import terminal_text
from fer_zoo.cli.options import Commands, command, print_table
from fer_zoo.cli.papers import print_ablations, print_claims


def register(commands: Commands) -> None:
    parser = command(commands, "submit", submit)
    parser.add_argument(
        "file", type=Path, help="a result file of `evaluate`, or a CSV of id and a label or probabilities"
    )
    parser.add_argument("--benchmark", "-b", help="needed with a CSV file")
    parser.add_argument("--name", help="needed with a CSV file")
    parser.add_argument("--link", default="", help="the model's paper or code")
    parser.add_argument("--training-data", default="")
    parser.add_argument("--label-order", default="", help="for numeric labels: angry,disgust,… or 1=surprise,…")
    parser.add_argument("--runtime-ms", type=float, help="for one face")
    parser.add_argument("--reference-ms", type=float, help="the reference's time, from `fer-zoo evaluate`")
    parser.add_argument("--hardware", default="")
    parser.add_argument("--to", metavar="URL", help="a running app; a Space needs your token in FER_ZOO_TOKEN")

    parser = command(commands, "leaderboard", leaderboard)
    parser.add_argument("--benchmark", "-b", help="default: all; `unseen` is the mean over data that a model never saw")
    parser.add_argument("--format", choices=("table", "json", "csv"), default="table")
    parser.add_argument("--papers", action="store_true", help="the papers' claims beside what reproduces")
    parser.add_argument("--ablations", action="store_true", help="what each part of a paper's method adds")
    parser.add_argument("--withdraw", metavar="ID", help="first take this submission off the board")
    parser.add_argument("--rescore", action="store_true", help="first score every submission again")


def submit(args: Namespace) -> None:
    """hand in a predictions file"""
    from leaderboard import submit as rules
    from leaderboard.predictions import MAX_BYTES
    from leaderboard.store import Store

    described = {
        field: getattr(args, field)
        for field in ("name", "link", "training_data", "runtime_ms", "reference_ms", "hardware")
    }
    file, benchmark = args.file, args.benchmark
    with file.open("rb") as opened:
        content = opened.read(MAX_BYTES + 1)
    if written := rules.result_in(content):
        benchmark, described["name"] = benchmark or written.benchmark, args.name or written.entry.name
        if not written.predictions and file.with_suffix(".csv").exists():  # format 1 keeps them beside it
            text = file.with_suffix(".csv").read_text("utf-8")
            content = written.model_copy(update={"predictions": text}).model_dump_json().encode()
    if not (benchmark and described["name"]):
        raise InputError("With a CSV file, give --benchmark and --name.")
    if args.to:
        receipt = _send(args.to, content, file.name, benchmark=benchmark, label_order=args.label_order, **described)
    else:
        entry = rules.describe(**described)
        receipt = rules.receipt(rules.submit(Store(), content, benchmark, entry, "", args.label_order, file.name))
    print(terminal_text(f"{receipt['message']} Its id is {receipt['id']}."))


def _send(url: str, content: bytes, file_name: str, **fields: Any) -> dict[str, object]:
    from gradio_client import Client, handle_file

    token = os.environ.get("FER_ZOO_TOKEN")
    try:
        # token=False, or the client would show the user's saved Hub token to whichever server this is.
        client = Client(url, token=False, oauth_token=token, verbose=False, analytics_enabled=False)  # type: ignore[arg-type]
        with TemporaryDirectory() as folder:
            Path(folder, file_name).write_bytes(content)
            return client.predict(handle_file(Path(folder, file_name)), api_name="/submit", **fields)
    except Exception as error:  # the client raises whatever its transport does
        raise FerZooError(f"{url}: {error}") from error


def leaderboard(args: Namespace) -> None:
    """show the board"""
    from leaderboard import board
    from leaderboard.store import Store
    from leaderboard.submit import rescore, withdraw

    if args.papers or args.ablations:
        return _papers(args)
    store = Store()
    if args.withdraw:
        print(f"Withdrew {withdraw(store, args.withdraw).entry.name}.", file=sys.stderr)
    if scored := rescore(store, everything=args.rescore):
        print(f"Submissions scored: {scored}.", file=sys.stderr)
    rows = board.table(store, args.benchmark) if args.benchmark else board.rows(board.results(store))
    _show(rows, args.format, _print_board)
    shown = {row["benchmark"] for row in rows}
    for result in store.standing():
        if result.accuracy is None and result.benchmark in shown:
            print(
                f"Pending, with no answer key: {result.entry.name} on {result.benchmark} ({result.id})", file=sys.stderr
            )


def _papers(args: Namespace) -> None:
    from leaderboard.papers.findings import shipped_findings
    from leaderboard.papers.tables import ablation_rows, claim_rows

    if args.benchmark or args.withdraw or args.rescore:
        raise InputError("--benchmark, --withdraw and --rescore go with the board, not with the papers' tables.")
    rows, table = (ablation_rows, print_ablations) if args.ablations else (claim_rows, print_claims)
    _show(rows(shipped_findings()), args.format, table)


def _show(rows: list[dict[str, Any]], form: str, table: Callable[[list[dict[str, Any]]], None]) -> None:
    from leaderboard.board import to_csv

    if form == "json":
        print(json.dumps(rows, indent=1))
    elif form == "csv":
        print(to_csv(rows), end="")
    else:
        table(rows)


def _print_board(rows: list[dict[str, Any]]) -> None:
    from leaderboard.board import UNSEEN_ABOUT

    one = len({row["benchmark"] for row in rows}) == 1
    print_table([_short(row, by_class=one) for row in rows])
    if any(row["trained_under_damage"] for row in rows):
        print("\n* Trained under this kind of damage.")
    if one and "datasets" in rows[0]:
        print(f"\n{UNSEEN_ABOUT}")


def _short(row: dict[str, Any], by_class: bool) -> dict[str, Any]:
    from leaderboard.board import beats_next

    kept = {key.replace("_", " "): row[key] for key in ("benchmark", "tier", "rank", "name", "accuracy", "mean_recall")}
    kept["name"] += " *" if row["trained_under_damage"] else ""
    if by_class:
        kept |= {name: round(value, 1) for name, value in (row.get("datasets") or row["recall"] or {}).items()}
    milliseconds = row["one_face_ms"] and round(row["one_face_ms"], 2)
    return kept | {"ms": milliseconds, "beats next": beats_next(row), "id": row["id"]}
