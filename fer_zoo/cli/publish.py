"""`fer-zoo publish`."""

from argparse import Namespace
from pathlib import Path

from fer_models import list_models
from fer_zoo.cli.options import Commands, add_overwrite, command


def register(commands: Commands) -> None:
    group = commands.add_parser("publish", help="push models or the app to the Hugging Face Hub")
    actions = group.add_subparsers(required=True, metavar="WHAT")
    for_models, for_space = command(actions, "models", models), command(actions, "space", space)
    for_models.add_argument("models", nargs="*", metavar="MODEL", help="names or checkpoint folders; default: the zoo")
    for_models.add_argument("--private", action="store_true", help="for repositories that don't exist yet")
    for_models.add_argument("--source", metavar="URL", help="for the cards' `pip install`, such as git+https://…")
    for_space.add_argument("--name", default="fer-zoo")
    for_space.add_argument("--zero-gpu", action="store_true", help="the hardware that a free account can create")
    for parser in (for_models, for_space):
        parser.add_argument("--owner", required=True, help="your account or organisation")
        parser.add_argument(
            "--dry-run", nargs="?", type=Path, const=Path("staged"), metavar="FOLDER", help="only write the files"
        )
        add_overwrite(parser)


def models(args: Namespace) -> None:
    """a repository for each checkpoint, gathered in a collection"""
    from fer_zoo.publish.models import publish
    from fer_zoo.publish.staging import Target

    target = Target(args.owner, args.dry_run, args.overwrite)
    for place in publish(args.models or list_models(), target, args.private, args.source):
        print(place)


def space(args: Namespace) -> None:
    """create or update the app's Space"""
    from fer_zoo.publish.space import publish
    from fer_zoo.publish.staging import Target

    for line in publish(Target(args.owner, args.dry_run, args.overwrite), args.name, args.zero_gpu):
        print(line)
