"""`fer-zoo predict`."""

import sys
from argparse import Namespace
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from fer_models import DEFAULT_MODEL, Recognizer
from fer_models.analysis import Reading, Table, progress_bar
from fer_models.checkpoints.files import Checkpoint, open_checkpoint
from fer_models.errors import InputError
from fer_models.faces.read import MEDIA_SUFFIXES
from fer_models.faces.span import Span
from fer_models.faces.threads import cores, in_order
from fer_models.storage import check_output, is_stream, terminal_text, writing
from fer_zoo.batch.journal import Journal, folder_for, journal
from fer_zoo.batch.tally import Tally
from fer_zoo.batch.work import Event, Job, list_jobs, work
from fer_zoo.batch.writers import FORMATS, Write, choose_format, text_writer, writer
from fer_zoo.cli.options import MODEL_HELP, Commands, add_overwrite, command, positive

if TYPE_CHECKING:
    from fer_zoo.report.page import Report


class _KeepTheOldError(Exception):
    """No input could be read, which is no reason to lose earlier results."""


def register(commands: Commands) -> None:
    parser = command(commands, "predict", predict)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos, clips or folders of them")
    parser.add_argument("--model", "-m", default=DEFAULT_MODEL, help=MODEL_HELP)
    parser.add_argument("--cropped", action="store_true", help="each picture is one ready-cut face")
    parser.add_argument("--start", type=float, metavar="SECONDS", help="where to begin in each clip")
    parser.add_argument("--end", type=float, metavar="SECONDS", help="where to stop in each clip")
    parser.add_argument("--every", type=positive, default=1, metavar="N", help="read one frame in N")
    parser.add_argument("--format", choices=FORMATS, help="default: the output file's ending, else table")
    parser.add_argument("--output", "-o", type=Path, help="write here; after a kill, the same command goes on")
    parser.add_argument("--report", type=Path, metavar="DIR", help="write a page about the run, DIR/index.html")
    add_overwrite(parser)
    parser.add_argument("--threads", type=positive, help="default: every core")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster: HOST:PORT, auto or local")


def predict(args: Namespace) -> int:
    """the expression of every face in photos and clips"""
    span, checkpoint, tally = Span(args.start, args.end, args.every), open_checkpoint(args.model), Tally()
    table, form = Table(checkpoint.config.spec.labels, checkpoint.config.name), _checked_format(args)
    ours = [args.output, folder_for(args.output)] if args.output else []
    earlier = any(path and path.is_file() for path in (args.output, args.report and args.report / "index.html"))
    with suppress(_KeepTheOldError), ExitStack() as stack:
        report = _report(args, checkpoint, table, span, tally, ours, stack)
        write, kept = _open(args, form, table, checkpoint, span, stack)
        jobs = partial(list_jobs, args.paths, ours)
        count = sum(not (kept and kept.is_done(job)) for job in jobs())
        run = partial(_events, args, span, count)
        on_screen = sys.stdout.isatty() and not (args.output or args.report)  # rows are their own progress
        bar, files = stack.enter_context(progress_bar(count, not on_screen)), 0
        for event in stack.enter_context(closing(kept.events(jobs(), run) if kept else run(jobs()))):
            if isinstance(event, Reading):
                write(event)
            else:
                files += not (kept and kept.is_done(event.job))
            if report:
                report.add(event)
            bar.update(max(0, min(count, files + getattr(event, "progress", 0)) - bar.n))
            if note := tally.add(event):
                if bar.format_dict["elapsed"] > bar.delay:  # tqdm.write would draw the bar before it is due
                    bar.clear()
                print(terminal_text(note), file=sys.stderr)
        if not (tally.whole or tally.in_part) and (earlier or (kept and kept.resumed)):
            raise _KeepTheOldError
    if tally.whole > 1 or tally.failed or tally.strays or args.output or args.report:
        sys.stdout.flush()
        print(terminal_text(str(tally)), file=sys.stderr)
    return int(tally.failed)


def _checked_format(args: Namespace) -> str:
    if (output := args.output) and not is_stream(output):
        if output.is_dir():
            raise InputError(f"{output} is a folder; --output takes a file's name.")
        check_output(output, args.paths, args.overwrite)
        if output.suffix.lower() in MEDIA_SUFFIXES:
            raise InputError(f"--output takes a table, and {output} is the name of a picture or a clip.")
    return choose_format(args.format, output)


def _report(
    args: Namespace, checkpoint: Checkpoint, table: Table, span: Span, tally: Tally, ours: list[Path], stack: ExitStack
) -> "Report | None":
    if not args.report:
        return None
    from fer_zoo.report import page  # plain `predict` starts without Jinja and FFmpeg

    page.check_folder(args.report, args.paths, ours, args.overwrite)
    ours += page.parts(args.report)
    return stack.enter_context(page.reporting(args.report, checkpoint, table, span, args.cropped, tally))


def _open(
    args: Namespace, form: str, table: Table, checkpoint: Checkpoint, span: Span, stack: ExitStack
) -> tuple[Write, Journal | None]:
    if args.report and not (args.output or args.format):  # the report has the table
        return lambda _: None, None
    if not args.output:
        return stack.enter_context(text_writer(form, table, sys.stdout)), None
    kept = None
    if not is_stream(args.output):
        paths = [[str(path), str(path.resolve())] for path in args.paths]
        given = {"paths": paths, "weights": checkpoint.digest(), "cropped": args.cropped, **asdict(span)}
        kept = stack.enter_context(journal(args.output, form, table, given, args.overwrite))
        if kept.resumed:
            print(terminal_text(f"Going on with the unfinished {args.output}."), file=sys.stderr)
    file = stack.enter_context(writing(args.output, kept.folder if kept else None))
    return stack.enter_context(writer(form, table, file)), kept


def _events(args: Namespace, span: Span, count: int, jobs: Iterable[Job]) -> Generator[Event]:
    if args.ray:
        from fer_zoo.batch.cluster import on_ray

        return on_ray(args.ray, args.model, partial(work, span=span, cropped=args.cropped), jobs, count)
    # A file for each core is faster than every core on one file.
    files = 1 if count <= 1 else args.threads or cores()
    threads = args.threads if files == 1 else 1
    cv2.setNumThreads(threads or -1)
    side_threads = args.threads is None or threads != 1
    each = partial(work, Recognizer(args.model, threads), span=span, cropped=args.cropped, side_threads=side_threads)
    return in_order(each, jobs, files, lambda event: len(event.faces) if isinstance(event, Reading) else 1)
