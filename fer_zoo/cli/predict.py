"""`fer-zoo predict`."""

import math
import sys
from argparse import Namespace
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import cv2
from tqdm import tqdm

from demo.records import TEXT_FORMATS, TextWriter
from fer_models import DEFAULT_MODEL, Recognizer
from fer_models.checkpoints.files import Checkpoint, open_checkpoint
from fer_models.errors import InputError
from fer_zoo.batch.journal import Journal
from fer_zoo.batch.threads import in_order
from fer_zoo.batch.work import MEDIA, Done, Event, Job, list_jobs, work
from fer_zoo.cli.options import MODEL_HELP, Commands, command, positive

FORMATS = (*TEXT_FORMATS, "parquet")


def register(commands: Commands) -> None:
    parser = command(commands, "predict", predict)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos, clips or folders of them")
    parser.add_argument("--model", "-m", default=DEFAULT_MODEL, help=MODEL_HELP)
    parser.add_argument("--cropped", action="store_true", help="each picture is one ready-cut face")
    parser.add_argument("--format", choices=FORMATS, help="default: the output file's ending, else table")
    parser.add_argument("--output", "-o", type=Path, help="write here; after a kill, the same command goes on")
    parser.add_argument("--threads", type=positive, help="default: every core")
    parser.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster: HOST:PORT, auto or local")


def predict(args: Namespace) -> int:
    """the expression of every face in photos and clips"""
    checkpoint, count, failures = open_checkpoint(args.model), sum(1 for _ in list_jobs(args.paths)), 0
    with ExitStack() as stack:
        out = _open(args, checkpoint, stack)
        every = 0.1 if sys.stderr.isatty() else 5  # a log gets a line now and then
        delay = math.inf if sys.stdout.isatty() and not args.output else 2  # rows on the screen are their own progress
        progress = stack.enter_context(tqdm(total=count, unit=" files", delay=delay, mininterval=every, miniters=0))

        def note(text: str) -> None:
            if progress.format_dict["elapsed"] > delay:  # tqdm.write would draw the bar before it is due
                progress.clear()
            print(text, file=sys.stderr)

        def report(error: str) -> None:
            nonlocal failures
            if error:
                failures += 1
                note(f"fer-zoo: {error}")

        def waiting() -> Iterator[Job]:
            for job in list_jobs(args.paths):
                if isinstance(out, Journal) and (error := out.outcome(job)) is not None:
                    progress.total -= 1  # counted as done, it would flatter the rate
                    report(error)
                else:
                    yield job

        for event in stack.enter_context(closing(_events(args, waiting(), count))):
            if not isinstance(event, Done):
                out.write(event)
                if "seconds" in event:
                    progress.set_postfix_str(f"{event['seconds']:.0f} s into a clip", refresh=False)
                    progress.update(0)
                continue
            if isinstance(out, Journal):
                out.done(event)
            if not event.faces and not event.error:
                note(f"No face found in {event.job.path}.")
            progress.set_postfix_str("", refresh=False)
            progress.update()
            report(event.error)
        if isinstance(out, TextWriter):
            out.finish()
    return int(failures > 0)


def _open(args: Namespace, checkpoint: Checkpoint, stack: ExitStack) -> Journal | TextWriter:
    output, labels = args.output, checkpoint.config.labels
    ending = output.suffix.lower() if output else ""
    if ending in MEDIA:
        raise InputError(f"--output takes the results as text, which would replace the picture {output}.")
    form = args.format or {".ndjson": "jsonl"}.get(ending) or (ending[1:] if ending[1:] in FORMATS else "table")
    # /dev/stdout may lead to a file that the shell has open, which must be written to and not replaced.
    stream = output and str(output).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    if output and not stream and (output.is_file() or not output.exists()):
        paths = [[str(path), str(path.resolve())] for path in args.paths]
        given = {"paths": paths, "weights": checkpoint.digest(), "cropped": args.cropped}
        journal = stack.enter_context(Journal(output, form, labels, given))
        if journal.resumed:
            print(f"Going on with the unfinished {output}.", file=sys.stderr)
        return journal
    if form == "parquet":
        raise InputError("Parquet needs a file to go to: --output results.parquet")
    if output:
        return TextWriter(
            form, labels, stack.enter_context(output.open("w", encoding="utf-8", errors="surrogateescape"))
        )
    return TextWriter(form, labels, sys.stdout)


def _events(args: Namespace, jobs: Iterable[Job], count: int) -> Generator[Event]:
    if args.ray:
        from fer_zoo.batch.cluster import on_ray

        return on_ray(args.ray, args.model, args.cropped, jobs, count)
    if count == 1 or args.threads == 1:
        recognizer = Recognizer(args.model, args.threads)
        cv2.setNumThreads(args.threads or -1)
        return (event for job in jobs for event in work(recognizer, job, args.cropped))
    from joblib import cpu_count  # unlike os.cpu_count, it knows a container's share

    cv2.setNumThreads(1)  # a file for each core is faster than every core on one file
    each = partial(work, Recognizer(args.model, threads=1), cropped=args.cropped)
    return in_order(each, jobs, args.threads or cpu_count())
