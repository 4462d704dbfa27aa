"""`fer-zoo train`."""

import sys
from argparse import Namespace
from pathlib import Path

from fer_models.checkpoints.files import open_checkpoint
from fer_models.errors import FerZooError, InputError
from fer_zoo.cli.options import MODEL_HELP, Commands, command, positive


def register(commands: Commands) -> None:
    parser = command(commands, "train", train)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("model", nargs="?", help=f"a method, or {MODEL_HELP}")
    which.add_argument("--all", action="store_true", help="the whole zoo, methods side by side")
    parser.add_argument("--data", help="fine-tune on this folder of class folders, or on a dataset that you added")
    parser.add_argument("--recipe", choices=("quick", "cpu", "gpu"), help="default: the device's")
    parser.add_argument("--quick", dest="recipe", action="store_const", const="quick", help="a few minutes")
    parser.add_argument("--smoke", action="store_true", help="two steps of each stage, to check the set-up")
    parser.add_argument("--epochs", type=positive, help="for every stage, instead of the recipe's")
    parser.add_argument("--device", choices=("cpu", "cuda"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=positive, help="with --all: methods at once")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="folder for checkpoints and resume state")
    parser.add_argument("--output", "-o", type=Path, help="the checkpoint's folder (default: RUNS/METHOD.DATA)")
    parser.add_argument("--overwrite", action="store_true", help="replace a finished checkpoint")


def train(args: Namespace) -> int:
    """train a checkpoint, or fine-tune one on your own faces; run it again to resume"""
    if args.all and (args.data or args.output):
        raise InputError("--data and --output go with one model, not with --all.")
    from fer_models.training import train as one
    from fer_models.training import zoo

    settings = one.Settings(args.runs, args.recipe, args.device, args.seed, args.epochs, args.smoke, args.overwrite)
    failed = False
    for result in (
        zoo.train_all(settings, args.jobs) if args.all else [one.train(args.model, settings, args.data, args.output)]
    ):
        if isinstance(result, FerZooError):
            failed = True
            print(f"fer-zoo: {result}", file=sys.stderr)
        else:
            config = open_checkpoint(result).config
            print(f"{result}: {config.training['validation_accuracy']}% on validation ({', '.join(config.labels)})")
    return int(failed)
