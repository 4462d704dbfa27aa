"""The `fer-zoo` command.

Each command imports what it needs when it runs, so that `predict` starts without torch, pandas or Gradio.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence

from fer_models import FerZooError
from fer_models.storage import terminal_text
from fer_zoo.cli import (
    bench,
    board,
    compare,
    data,
    evaluate,
    models,
    neutralise,
    papers,
    predict,
    publish,
    serve,
    train,
)


class _Version(argparse.Action):
    """argparse's own action would have every command look the version up."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:  # type: ignore[override]
        from importlib.metadata import version

        print("fer-zoo", version("fer-zoo"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fer-zoo", description="Recognise facial expressions.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (predict, neutralise, serve, models, data, train, papers, evaluate, compare, bench, board, publish):
        module.register(commands)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = args.run(args) or 0
        sys.stdout.flush()  # a full disk shows only now
        return status
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (FerZooError, OSError) as error:
        text = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        print("fer-zoo:", "\n".join(map(terminal_text, text.split("\n"))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
