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
from fer_zoo.cli import bench, board, data, evaluate, models, papers, predict, publish, serve, train


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="fer-zoo", description="Recognise facial expressions.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (predict, serve, models, data, train, papers, evaluate, bench, board, publish):
        module.register(commands)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # piped into `head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (FerZooError, OSError) as error:
        print("fer-zoo:", "\n".join(map(terminal_text, str(error).split("\n"))), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
