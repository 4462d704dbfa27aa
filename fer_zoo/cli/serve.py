"""`fer-zoo demo`."""

from argparse import Namespace

from demo.server.memory import importing
from fer_zoo.cli.options import MODEL_HELP, Commands, command


def register(commands: Commands) -> None:
    parser = command(commands, "demo", demo)
    parser.add_argument("--model", "-m", help=f"serve this too, as the default: {MODEL_HELP}")
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in")
    parser.add_argument("--open", action="store_true", help="open it in the browser")


def demo(args: Namespace) -> None:
    """serve the app"""
    with importing():
        from demo.app import serve

    serve(args.host, args.port, args.open, args.model)
