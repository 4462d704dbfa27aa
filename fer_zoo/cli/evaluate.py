"""`fer-zoo evaluate`."""

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from fer_models.errors import DataError
from fer_models.storage import write_bytes
from fer_zoo.cli.options import MODEL_HELP, Commands, command, print_table

DESCRIBED = dict.fromkeys(("name", "link", "training_data", "pretraining", "note"), str)
SIZES = dict.fromkeys(("parameters", "macs", "file_bytes"), int)


def register(commands: Commands) -> None:
    parser = command(commands, "evaluate", evaluate)
    parser.add_argument("model", help=f"{MODEL_HELP}; or FILE.onnx, FILE.py:FUNCTION, MODULE:FUNCTION")
    parser.add_argument("--benchmark", "-b", action="append", help="repeatable; default: all whose data you added")
    parser.add_argument("--output", "-o", type=Path, default=Path("results"), help="folder for the files")
    parser.add_argument("--no-timing", action="store_true")
    parser.add_argument("--record", action="store_true", help="maintainers: put the results on the built-in board")
    foreign = parser.add_argument_group("for ONNX files and callables")
    foreign.add_argument("--labels", default="", help="the order of the outputs, such as angry,disgust,fear")
    foreign.add_argument("--pixels", help="what an ONNX file takes: 0..1, 0..255, signed or imagenet")
    foreign.add_argument("--python", default=sys.executable, help="run the callable in this interpreter")
    for field, kind in (DESCRIBED | SIZES).items():
        foreign.add_argument(f"--{field.replace('_', '-')}", type=kind)


def evaluate(args: Namespace) -> None:
    """run a model over the benchmarks; write its results, and predictions to submit"""
    from fer_models.data.registry import list_datasets
    from leaderboard import evaluate as running
    from leaderboard.benchmarks import BENCHMARKS, get_benchmark
    from leaderboard.contenders import open_contender
    from leaderboard.predictions import parse_order
    from leaderboard.results import SHIPPED

    available = [name for name, benchmark in BENCHMARKS.items() if benchmark.dataset in list_datasets()]
    if not (benchmarks := [get_benchmark(name) for name in args.benchmark or available]):
        raise DataError("No benchmark's data is here. Add some with: fer-zoo data add fer2013 PATH")
    described = {field: value for field in DESCRIBED | SIZES if (value := getattr(args, field))}
    rows, runtime = [], None
    with open_contender(args.model, list(parse_order(args.labels).values()), args.pixels, args.python) as contender:
        contender = replace(contender, entry=contender.entry.model_copy(update=described))
        for run in running.evaluate(contender, benchmarks, timed=not args.no_timing):
            result, metrics, runtime = run.result, run.result.metrics, run.result.entry.runtime
            assert metrics
            saved = "none: yours is not the board's copy of the data"
            if run.pinned:
                saved = str(args.output / f"{result.file_stem}.csv")
                write_bytes(Path(saved), run.predictions.to_csv().encode())
                result.save(SHIPPED if args.record else args.output)
            rows.append(
                {
                    "benchmark": result.benchmark,
                    "accuracy": metrics.accuracy,
                    "95% interval": "{:.1f}–{:.1f}".format(*metrics.interval),
                    "mean recall": metrics.mean_recall,
                    "calibration error": metrics.calibration_error,
                    "predictions": saved,
                }
            )
    print_table(rows)
    if runtime:
        print(
            f"\n{runtime.one_face_ms:.2f} ms for one face, {runtime.batched_ms:.2f} ms each in a batch; "
            f"the reference took {runtime.reference_ms} ms ({runtime.hardware})."
        )
