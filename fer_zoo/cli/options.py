"""What the commands' parsers and output share."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from fer_models.storage import terminal_text

Commands = Any  # argparse has no public name for what add_subparsers returns

MODEL_HELP = "a name from `fer-zoo models`, a checkpoint folder or hf-hub:owner/repo[@revision]"


def command(commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]) -> argparse.ArgumentParser:
    """A sub-command, described by its function's docstring."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    """The flag that `storage.check_output` names."""
    parser.add_argument("--overwrite", action="store_true", help="replace the output, whatever is there")


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    from tabulate import tabulate

    rows = [{k: terminal_text(v) if isinstance(v, str) else v for k, v in row.items()} for row in rows]
    text = [column for column, value in enumerate(rows[0].values() if rows else ()) if isinstance(value, str)]
    print(tabulate(rows, headers="keys", missingval="–", intfmt=",", disable_numparse=text))  # an id may be 12e5
