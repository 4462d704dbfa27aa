"""`fer-zoo models` and `fer-zoo export`."""

import sys
from argparse import Namespace
from pathlib import Path

from fer_models.checkpoints.files import DEFAULT_MODEL, list_models, open_checkpoint
from fer_models.checkpoints.runtime import standalone
from fer_models.storage import check_output, is_stream, terminal_text, write_bytes
from fer_zoo.cli.options import MODEL_HELP, Commands, add_overwrite, command, print_table


def register(commands: Commands) -> None:
    command(commands, "models", models)
    parser = command(commands, "export", export)
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--output", "-o", type=Path, help="default: NAME.onnx")
    add_overwrite(parser)


def models(_: Namespace) -> None:
    """list the checkpoints in the zoo"""
    rows = []
    for checkpoint in map(open_checkpoint, list_models()):
        config, spec = checkpoint.config, checkpoint.config.spec
        rows.append(
            {
                "name": config.name,
                "method": config.card.title + " (default)" * (config.name == DEFAULT_MODEL),
                "classes": len(config.labels),
                "input": f"{spec.size} px, {'grey' if spec.channels == 1 else 'colour'}",
                "M parameters": round(config.parameters / 1e6, 1),
                "MMAC": round(config.macs / 1e6),
                "trained on": config.training.get("hardware", ""),
                "to download": config.backbone.amount if config.backbone and checkpoint.download_bytes else "",
            }
        )
    print_table(rows)


def export(args: Namespace) -> None:
    """write a stand-alone ONNX file"""
    checkpoint = open_checkpoint(args.model)
    spec, output = checkpoint.config.spec, args.output or Path(f"{Path(checkpoint.config.name).name}.onnx")
    check_output(output, overwrite=args.overwrite)
    write_bytes(output, standalone(checkpoint))
    shape = f"(N, {spec.channels}, {spec.size}, {spec.size})"
    print(
        terminal_text(f"Wrote {output}: crops {shape} in 0..1 to probabilities of {', '.join(spec.labels)}."),
        file=sys.stderr if is_stream(output) else None,
    )
