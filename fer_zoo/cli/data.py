"""`fer-zoo data`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fer_zoo.cli.options import Commands, command, print_table

if TYPE_CHECKING:
    from fer_models.data.dataset import Dataset


def register(commands: Commands) -> None:
    group = commands.add_parser("data", help="add, download and list datasets")
    actions = group.add_subparsers(required=True, metavar="ACTION")
    parser = command(actions, "add", add)
    parser.add_argument("name", help="fer2013, ferplus, rafdb, ckplus, jaffe, mmi, or your own for class folders")
    parser.add_argument("path", type=Path)
    parser = command(actions, "fetch", fetch)
    parser.add_argument("name", help="fer2013 or ferplus")
    parser.add_argument("--from", dest="source", help="another Hub dataset (fer2013) or address (ferplus)")
    command(actions, "list", show)


def add(args: Namespace) -> None:
    """check a dataset and keep its crops"""
    from fer_models.data.registry import add_dataset

    _print([add_dataset(args.name, args.path)])


def fetch(args: Namespace) -> None:
    """download a dataset and check its content"""
    from fer_models.data.fetch import fetch

    _print([fetch(args.name, args.source)])


def show(_: Namespace) -> None:
    """list the datasets that have been added"""
    from fer_models.data.registry import list_datasets, load_dataset

    if names := list_datasets():
        _print([load_dataset(name) for name in names])
    else:
        print("No datasets yet. Add one with: fer-zoo data add NAME PATH")


def _print(datasets: "list[Dataset]") -> None:
    from fer_models.data.dataset import SPLITS
    from fer_models.data.registry import KNOWN, is_reference

    rows = []
    for dataset in datasets:
        sizes = {s: sum(dataset.counts(s).values()) if s in dataset.splits else None for s in SPLITS}
        known = "another copy" if dataset.name in KNOWN else "your own"
        copy = "the leaderboard's copy" if is_reference(dataset) else known
        rows.append({"name": dataset.name, **sizes, "content": copy, "classes": " ".join(dataset.labels)})
    print_table(rows)
