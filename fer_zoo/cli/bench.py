"""`fer-zoo bench`."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from importlib import resources
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from fer_models import Recognizer
from fer_models.errors import InputError
from fer_models.storage import pictures_under
from fer_zoo.cli.options import Commands, command, print_table

if TYPE_CHECKING:
    from leaderboard.bench.assembled import Assembled

CASES = ("photo", "video", "model", "methods", "large")


def register(commands: Commands) -> None:
    parser = command(commands, "bench", bench)
    parser.add_argument("--photos", type=Path, default=str(resources.files("demo") / "examples"), metavar="FOLDER")
    parser.add_argument("--clip", type=Path, action="append", help="repeatable; default: a photo that sways")
    parser.add_argument("--fer-python", metavar="PYTHON", help="an interpreter that has the `fer` package, to time it")
    parser.add_argument("--only", choices=CASES, action="append", help="repeatable; default: all")
    parser.add_argument("--format", choices=("table", "json"), default="table")


def _assembled() -> "Assembled | None":
    if not find_spec("timm"):
        print("YuNet + B0 is not timed: building it needs the [train] extra.", file=sys.stderr)
        return None
    from leaderboard.bench.assembled import Assembled

    return Assembled()


def bench(args: Namespace) -> None:
    """time the product beside its peers, on one thread"""
    if not (paths := list(pictures_under(args.photos))):
        raise InputError(f"{args.photos} is not a folder with photos.")
    from leaderboard import peers
    from leaderboard.bench import cases, material
    from leaderboard.contenders.callables import open_worker
    from leaderboard.timing import hardware, one_thread

    ours, photos = Recognizer(threads=1), material.photos(paths)
    if not (face := next(chain.from_iterable(map(ours.predict, photos)), None)):
        raise InputError(f"No face was found in {args.photos}.")
    clips = [material.clip(path) for path in args.clip or ()] or [material.swaying(photos[0])]
    print("Timing takes a minute or two. Keep the machine idle.", file=sys.stderr)
    with ExitStack() as stack:
        stack.enter_context(one_thread())
        folder, adapter = (
            Path(stack.enter_context(TemporaryDirectory())),
            Path(peers.__file__).with_name("fer_photos.py"),
        )
        fer = args.fer_python and stack.enter_context(open_worker(args.fer_python, str(adapter), "timed"))
        assembled = cache(_assembled)
        work = {
            "photo": lambda: cases.photos(ours, assembled(), fer, photos),
            "video": lambda: cases.video(ours, assembled(), fer, clips),
            "model": lambda: cases.model(ours, assembled(), face),
            "methods": lambda: cases.methods(face),
            "large": lambda: cases.large_photos(ours, material.large_jpegs(paths, folder)),
        }
        timings = [timing for case in args.only or CASES for timing in work[case]()]
        machine = {"hardware": hardware(), "detector": ours.detector.name}

    rows = [asdict(timing) | {"times_faster": timing.times_faster} for timing in timings]
    rows = [{key: round(v, 2) if isinstance(v, float) else v for key, v in row.items()} for row in rows]
    if args.format == "json":
        print(json.dumps([row | machine for row in rows], indent=1))
    else:
        order = ("work", "ms", "peer", "peer_ms", "times_faster", "note")
        print_table([{key.replace("_", " "): row[key] for key in order} for row in rows])
        print(f"\n{machine['hardware']}; detector: {machine['detector']}.")
        if not fer:
            print("The `fer` package was not timed; see --fer-python.")
