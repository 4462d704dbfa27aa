"""`fer-zoo evaluate`."""

import json
import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fer_models.checkpoints.config import Scores
from fer_models.checkpoints.files import record_scores
from fer_models.checkpoints.spec import Spec
from fer_models.errors import DataError, InputError
from fer_models.storage import check_output, terminal_text, write_bytes
from fer_zoo.cli.data import report_left_out
from fer_zoo.cli.options import MODEL_HELP, Commands, add_overwrite, command, positive, print_table
from fer_zoo.cli.scores import interval, print_scores

if TYPE_CHECKING:
    from leaderboard.benchmarks import Benchmark
    from leaderboard.contenders.base import Contender
    from leaderboard.evaluate import Evaluation

CONTENDER_HELP = f"{MODEL_HELP}; or FILE.onnx, FILE.py:FUNCTION, MODULE:FUNCTION, timm:NAME, transformers:NAME"
DESCRIBED = dict.fromkeys(("name", "link", "training_data", "pretraining", "note"), str)
SIZES = dict.fromkeys(("parameters", "macs", "file_bytes"), int)


def register(commands: Commands) -> None:
    parser = command(commands, "evaluate", evaluate)
    parser.add_argument("model", help=CONTENDER_HELP)
    foreign = add_shared(parser)
    parser.add_argument("--output", "-o", type=Path, help="folder for the files (default: results; none with --data)")
    add_overwrite(parser)
    parser.add_argument("--no-timing", action="store_true")
    parser.add_argument("--save-scores", action="store_true", help="write them into the checkpoint, for its card")
    parser.add_argument("--record", action="store_true", help="maintainers: that, and put them on the built-in board")
    for field, kind in (DESCRIBED | SIZES).items():
        foreign.add_argument(f"--{field.replace('_', '-')}", type=kind)


def add_shared(parser: ArgumentParser) -> Any:
    """The options that `compare` has too. Returns the group of those for other people's models."""
    faces = parser.add_mutually_exclusive_group()
    faces.add_argument("--benchmark", "-b", action="append", help="repeatable; default: all whose data you added")
    faces.add_argument("--data", help="your own faces instead: a folder of class folders, or a dataset that you added")
    parser.add_argument("--format", choices=("table", "json"), default="table")
    foreign = parser.add_argument_group("for models that are not checkpoints")
    foreign.add_argument("--labels", default="", help="the order of the outputs, such as angry,disgust,fear")
    foreign.add_argument("--pixels", help="what an ONNX file takes: 0..1, 0..255, signed or imagenet")
    foreign.add_argument("--size", type=positive, help=f"the side of a callable's crops (default: {Spec().size})")
    foreign.add_argument("--colour", action="store_true", help="give a callable RGB crops, not grey ones")
    foreign.add_argument("--python", default=sys.executable, help="run the callable in this interpreter")
    return foreign


def opened(model: str, args: Namespace, timed: bool = False) -> "AbstractContextManager[Contender]":
    from leaderboard.contenders import open_contender
    from leaderboard.predictions import parse_order

    spec = Spec(args.size or Spec().size, 3 if args.colour else 1) if args.size or args.colour else None
    labels = list(parse_order(args.labels).values())
    return open_contender(model, labels, args.pixels, args.python, spec, threads=1 if timed else None)


def chosen_benchmarks(names: list[str] | None) -> "list[Benchmark]":
    from fer_models.data.registry import list_datasets
    from leaderboard.benchmarks import BENCHMARKS, get_benchmark

    available = [name for name, benchmark in BENCHMARKS.items() if benchmark.dataset in list_datasets()]
    if not (names or available):
        raise DataError("No benchmark's data is here. Give --data FOLDER, or run: fer-zoo data add fer2013 PATH")
    return [get_benchmark(name) for name in names or available]


def evaluate(args: Namespace) -> int:
    """score a model on your own faces, or on the benchmarks, with files to submit"""
    if args.data and (args.record or args.save_scores):
        raise InputError("--record and --save-scores go with the benchmarks, not with --data.")
    benchmarks = [] if args.data else chosen_benchmarks(args.benchmark)
    timed = not (args.no_timing or args.data)
    described = {field: value for field in DESCRIBED | SIZES if (value := getattr(args, field))}
    with opened(args.model, args, timed) as contender:
        if args.save_scores and not contender.checkpoint:
            raise InputError("--save-scores goes with a checkpoint.")
        contender = replace(contender, entry=contender.entry.model_copy(update=described))
        return _on_own(contender, args) if args.data else _on_benchmarks(contender, benchmarks, timed, args)


def _on_own(contender: "Contender", args: Namespace) -> int:
    from fer_models.data.registry import open_data
    from leaderboard.evaluate import Evaluator

    dataset = open_data(args.data, held_out=True)
    run, (split, _) = Evaluator(contender).on_own(dataset), dataset.held_out()
    if args.output:
        check_output(args.output / f"{run.result.file_stem}.json", overwrite=args.overwrite)
        print(f"The result is in {terminal_text(str(run.result.save(args.output)))}.", file=sys.stderr)
    if args.format == "json":
        left_out = {"no_face": len(dataset.faceless), "unreadable": len(dataset.unreadable)}
        print(
            json.dumps(_summary(run) | {"benchmark": None, "data": dataset.name, "split": split} | left_out, indent=1)
        )
    else:
        where = f"{dataset.name}'s {split} split" if split != "train" else dataset.name
        print_scores(run.metrics, f"{run.result.entry.name} on {where}")
    return report_left_out(dataset)


def _on_benchmarks(contender: "Contender", benchmarks: "list[Benchmark]", timed: bool, args: Namespace) -> int:
    from leaderboard.evaluate import Evaluator

    evaluator, runs = Evaluator(contender, timed), []
    for benchmark in benchmarks:
        try:
            run = evaluator.on(benchmark)
        except DataError as error:  # the other benchmarks' data may be sound
            print(f"fer-zoo: {terminal_text(str(error))}", file=sys.stderr)
            continue
        runs.append((run, _save(run, contender, args) if run.pinned else None))
    if args.format == "json":
        print(json.dumps([_summary(run) | {"predictions": file and str(file)} for run, file in runs], indent=1))
    elif runs:
        for run, _ in runs:
            print_scores(run.metrics, run.result.benchmark)
        print_table([_row(run, file) for run, file in runs])
        if runtime := evaluator.entry.runtime:
            print(
                f"\n{runtime.one_face_ms:.2f} ms for one face, {runtime.batched_ms:.2f} ms each in a batch; "
                f"the reference's time is {runtime.reference_ms} ms ({runtime.hardware})."
            )
    return int(len(runs) < len(benchmarks))


def _save(run: "Evaluation", contender: "Contender", args: Namespace) -> Path:
    from leaderboard.results import SHIPPED

    folder, text = args.output or Path("results"), run.predictions.to_csv(run.result.benchmark)
    for ending in ("csv", "json"):
        check_output(folder / f"{run.result.file_stem}.{ending}", overwrite=args.overwrite)
    write_bytes(file := folder / f"{run.result.file_stem}.csv", text.encode())
    run.result.model_copy(update={"predictions": text}).save(folder)
    if args.record:
        run.result.save(SHIPPED)
    if contender.checkpoint and (args.record or args.save_scores):
        scores = Scores(run.metrics.faces, run.metrics.accuracy, run.metrics.mean_recall, run.metrics.recall)
        record_scores(contender.checkpoint, run.result.benchmark, scores)
    return file


def _summary(run: "Evaluation") -> dict[str, Any]:
    head = {"model": run.result.entry.name, "benchmark": run.result.benchmark, "n": run.metrics.faces}
    return head | run.metrics.model_dump(exclude={"faces", "correct"})


def _row(run: "Evaluation", file: Path | None) -> dict[str, Any]:
    return {
        "benchmark": run.result.benchmark,
        "accuracy": run.metrics.accuracy,
        "95% interval": interval(run.metrics),
        "mean recall": run.metrics.mean_recall,
        "calibration error": run.metrics.calibration_error,
        "predictions": str(file or "none: yours is not the board's copy of the data"),
    }
