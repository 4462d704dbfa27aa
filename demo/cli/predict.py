"""`fer-zoo predict`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from demo.cli.options import MODEL_HELP, Commands, command, positive
from demo.records import WRITERS, Record, clip_records, photo_records
from fer_models import DEFAULT_MODEL, Recognizer
from fer_models.errors import InputError
from fer_models.faces.read import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from fer_models.storage import files_under, replacing

MEDIA = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def register(commands: Commands) -> None:
    parser = command(commands, "predict", predict)
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos, clips or folders of them")
    parser.add_argument("--model", "-m", default=DEFAULT_MODEL, help=MODEL_HELP)
    parser.add_argument("--cropped", action="store_true", help="each picture is one ready-cut face")
    parser.add_argument("--format", choices=WRITERS, help="default: the output file's ending, else table")
    parser.add_argument("--output", "-o", type=Path, help="write here instead of to the screen")
    parser.add_argument("--threads", type=positive, help="default: every core")


def predict(args: Namespace) -> int:
    """the expression of every face in photos and clips"""
    ending = args.output.suffix.lower() if args.output else ""
    if ending in MEDIA:
        raise InputError(f"--output takes the results as text, which would replace the picture {args.output}.")
    recognizer = Recognizer(args.model, args.threads)
    failures = 0

    def note(text: str) -> None:
        tqdm.write(text, file=sys.stderr)

    def records() -> Iterator[Record]:
        nonlocal failures
        for given in args.paths:
            path = None
            files = files_under(given, MEDIA) if given.is_dir() else [given]
            for path in tqdm(files, unit=" files", delay=2, disable=None):
                try:
                    record = None
                    for record in _records(recognizer, path, args.cropped):
                        yield record
                    if record is None:
                        note(f"No face found in {path}.")
                except InputError as error:
                    failures += 1
                    note(f"fer-zoo: {error}")
            if path is None:
                failures += 1
                note(f"fer-zoo: {given} holds no photos or clips.")

    write = WRITERS[args.format] if args.format else WRITERS.get(ending[1:], WRITERS["table"])
    with ExitStack() as stack:
        out = sys.stdout
        if args.output:
            scratch = stack.enter_context(replacing(args.output))
            out = stack.enter_context(scratch.open("w", encoding="utf-8", errors="surrogateescape", newline=""))
        write(records(), recognizer.labels, out)
    return int(failures > 0)


def _records(recognizer: Recognizer, path: Path, cropped: bool) -> Iterator[Record]:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        yield from photo_records(str(path), [recognizer.predict_cropped(path)] if cropped else recognizer.predict(path))
    elif cropped:
        raise InputError(f"{path} is a clip; --cropped takes pictures.")
    else:
        for frame in tqdm(recognizer.predict_video(path), unit=" frames", delay=2, disable=None, leave=False):
            yield from clip_records(str(path), frame)
