"""`fer-zoo data`."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fer_models.storage import check_output, terminal_text
from fer_zoo.cli.options import Commands, add_overwrite, command, print_table

if TYPE_CHECKING:
    from fer_models.data.dataset import Dataset


def register(commands: Commands) -> None:
    group = commands.add_parser("data", help="add, download, list and export datasets")
    actions = group.add_subparsers(required=True, metavar="ACTION")
    parser = command(actions, "add", add)
    parser.add_argument("name", help="fer2013, ferplus, rafdb, ckplus, jaffe, mmi, or your own for class folders")
    parser.add_argument("path", type=Path, help="a folder, a CSV file, or a zip or tar file of either")
    add_overwrite(parser)
    parser = command(actions, "fetch", fetch)
    parser.add_argument("name", help="fer2013 or ferplus")
    parser.add_argument("--from", dest="source", help="another Hub dataset (fer2013) or address (ferplus)")
    add_overwrite(parser)
    command(actions, "list", show)
    parser = command(actions, "export", export)
    parser.add_argument("name", help="a benchmark, such as fer2013 or fer2013-blur")
    parser.add_argument("folder", type=Path)
    add_overwrite(parser)


def add(args: Namespace) -> int:
    """check a dataset and keep its faces"""
    from fer_models.data.registry import add_dataset

    _keep_keys(args)
    _print([dataset := add_dataset(args.name, args.path, args.overwrite)])
    return report_left_out(dataset)


def fetch(args: Namespace) -> None:
    """download a dataset and check its content"""
    from fer_models.data.fetch import fetch

    _keep_keys(args)
    _print([fetch(args.name, args.source, args.overwrite)])


def _keep_keys(args: Namespace) -> None:
    if args.overwrite:
        from leaderboard.benchmarks import keep_keys

        keep_keys(args.name)


def export(args: Namespace) -> None:
    """write a benchmark's test pictures, named by id"""
    from leaderboard.benchmarks import get_benchmark
    from leaderboard.export import export_pictures

    benchmark = get_benchmark(args.name)
    check_output(args.folder, overwrite=args.overwrite)
    export_pictures(benchmark, args.folder)
    print(f"Wrote 0.png to {benchmark.ids - 1}.png into {terminal_text(str(args.folder))}.")


def report_left_out(dataset: "Dataset") -> int:
    """The closing line, where pictures were left out, and the exit status."""
    if dataset.faceless or dataset.unreadable:
        counts = f"{len(dataset.faceless):,} with no face, {len(dataset.unreadable):,} unreadable"
        print(f"Pictures left out, as named above: {counts}.", file=sys.stderr)
    return int(bool(dataset.unreadable))


def show(_: Namespace) -> None:
    """list the datasets that have been added"""
    from fer_models.data.registry import list_datasets, load_dataset

    if names := list_datasets():
        _print(map(load_dataset, names))
    else:
        print("No datasets yet. Add one with: fer-zoo data add NAME PATH")


def _print(datasets: "Iterable[Dataset]") -> None:
    from fer_models.data.dataset import SPLITS
    from fer_models.data.registry import KNOWN, is_reference

    rows = []
    for dataset in datasets:
        sizes = {s: sum(dataset.counts(s).values()) if s in dataset.splits else None for s in SPLITS}
        known = KNOWN.get(dataset.name)
        if is_reference(dataset):
            copy = "the leaderboard's copy"
        elif known and known.is_pinned(dataset.split("test")):
            copy = "the leaderboard's faces, in other files"
        else:
            copy = "another copy" if known else "your own"
        copy += "; small crops only" if any(split.cut_to for split in dataset.splits.values()) else ""
        rows.append({"name": dataset.name, **sizes, "content": copy, "classes": " ".join(dataset.labels)})
    print_table(rows)
