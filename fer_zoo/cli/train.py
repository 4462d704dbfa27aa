"""`fer-zoo train`."""

import math
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fer_models.checkpoints.files import open_checkpoint
from fer_models.errors import FerZooError, InputError, needs_extra
from fer_models.storage import terminal_text
from fer_zoo.cli.data import report_left_out
from fer_zoo.cli.options import MODEL_HELP, Commands, command, positive
from fer_zoo.cli.scores import print_scores

if TYPE_CHECKING:
    from fer_models.training.settings import Settings


def register(commands: Commands) -> None:
    parser = command(commands, "train", train)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("model", nargs="?", help=f"a method, mesh, or {MODEL_HELP}")
    which.add_argument("--all", action="store_true", help="every small model, methods side by side")
    parser.add_argument("--data", help="fine-tune on this folder of class folders, or on a dataset that you added")
    parser.add_argument("--start", metavar="MODEL", help="run the recipe from this checkpoint's or mesh file's weights")
    parser.add_argument("--labels", type=Path, help="for mesh: the file that scripts/label_meshes.py wrote")
    parser.add_argument("--recipe", choices=("quick", "cpu", "gpu"), help="default: the device's")
    parser.add_argument("--quick", dest="recipe", action="store_const", const="quick", help="a few minutes")
    parser.add_argument("--smoke", action="store_true", help="two steps of each stage, to check the set-up")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--epochs", type=positive, help="for every stage, instead of the recipe's")
    length.add_argument("--minutes", type=float, help="fit the schedules to this much time in all")
    parser.add_argument(
        "--prepare",
        action="store_true",
        help="only put ImageNet weights and the teacher's answers in RUNS/inputs; the teacher is a 1.5 GB download",
    )
    parser.add_argument("--device", choices=("cpu", "cuda"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=positive, help="with --all: methods at once")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="folder for checkpoints and resume state")
    parser.add_argument("--output", "-o", type=Path, help="the checkpoint's folder (default: RUNS/METHOD.DATA)")
    parser.add_argument("--overwrite", action="store_true", help="replace a finished checkpoint")


def train(args: Namespace) -> int:
    """train a checkpoint, or fine-tune one on your own faces; run it again to resume"""
    if args.all and (args.data or args.output or args.start):
        raise InputError("--data, --start and --output go with one model, not with --all.")
    if (args.model == "mesh") != bool(args.labels) or (args.labels and (args.data or args.prepare)):
        raise InputError("mesh is trained with --labels, and without --data or --prepare; nothing else takes --labels.")
    if args.start and args.data:
        raise InputError("--start goes with a method's own recipe. To fine-tune a checkpoint, name it before --data.")
    if args.prepare and args.data:
        raise InputError("Fine-tuning needs no --prepare.")
    if args.minutes is not None and not 0 < args.minutes < math.inf:
        raise InputError("--minutes must be a number above 0.")
    if args.seed < 0:
        raise InputError("--seed must be 0 or more.")
    with needs_extra("fer-zoo train"):
        from fer_models.training import mesh, zoo
        from fer_models.training import train as one
        from fer_models.training.settings import Settings

    settings = Settings(
        args.runs,
        args.recipe,
        args.device,
        args.seed,
        args.epochs,
        args.smoke,
        args.overwrite,
        args.minutes,
        args.start,
    )
    settings.torch_device()  # refuse a GPU that can't be used before any reading
    if args.labels:
        output = args.output or settings.folder("mesh").with_suffix(".onnx")
        errors = mesh.train(args.labels, settings, output)
        print(terminal_text(f"{output}: {errors['error_fer']:.1f}% error on PublicTest,"), end=" ")
        print(f"{errors['error_london']:.1f}% on the London Set's people who were held out")
        return 0
    if args.data:
        return _fine_tune(one.full_name(args.model), args.data, settings, args.output)
    if args.prepare:
        for model in zoo.small_methods() if args.all else [args.model]:
            one.prepare(model, settings)
        print(f"{settings.inputs} has what training needs besides its data.")
        return 0
    failed = False
    for result in zoo.train_all(settings, args.jobs) if args.all else [one.train(args.model, settings, args.output)]:
        if isinstance(result, FerZooError):
            failed = True
            print(f"fer-zoo: {result}", file=sys.stderr)
        else:
            _announce(result)
    return int(failed)


def _fine_tune(model: str, data: str, settings: "Settings", output: Path | None) -> int:
    from fer_models.data.registry import open_data
    from fer_models.training.train import fine_tune
    from leaderboard.evaluate import score_model

    spec, read = open_checkpoint(model).config.spec, open_data(data)
    dataset = read.for_training(settings.seed, spec)
    folder = fine_tune(model, dataset, settings, output)
    split, faces = dataset.held_out()
    for title, scored in (("Before", model), ("After", folder)):
        print_scores(score_model(scored, faces, dataset.labels), f"{title}, on the {split} faces")
    _announce(folder)
    return report_left_out(read)


def _announce(folder: Path) -> None:
    config = open_checkpoint(folder).config
    print(
        terminal_text(f"{folder}: {config.training['validation_accuracy']}% on validation ({', '.join(config.labels)})")
    )
