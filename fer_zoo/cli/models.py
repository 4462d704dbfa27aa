"""`fer-zoo models` and `fer-zoo export`."""

from argparse import Namespace
from pathlib import Path

from fer_models.checkpoints.files import DEFAULT_MODEL, list_models, open_checkpoint
from fer_models.checkpoints.runtime import standalone
from fer_models.storage import write_bytes
from fer_zoo.cli.options import MODEL_HELP, Commands, command, print_table


def register(commands: Commands) -> None:
    command(commands, "models", models)
    parser = command(commands, "export", export)
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--output", "-o", type=Path, help="default: NAME.onnx")


def models(_: Namespace) -> None:
    """list the checkpoints in the zoo"""
    configs = [open_checkpoint(name).config for name in list_models()]
    print_table(
        [
            {
                "name": config.name,
                "method": config.card.title + " (default)" * (config.name == DEFAULT_MODEL),
                "classes": len(config.labels),
                "M parameters": round(config.parameters / 1e6, 1),
                "MMAC": round(config.macs / 1e6),
                "trained on": config.training["hardware"],
            }
            for config in configs
        ]
    )


def export(args: Namespace) -> None:
    """write a stand-alone ONNX file"""
    checkpoint = open_checkpoint(args.model)
    output = args.output or Path(f"{Path(checkpoint.config.name).name}.onnx")
    write_bytes(output, standalone(checkpoint))
    print(f"Wrote {output}: crops (N, 1, 48, 48) in 0..1 to probabilities of {', '.join(checkpoint.config.labels)}.")
