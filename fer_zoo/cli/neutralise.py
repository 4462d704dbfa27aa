"""`fer-zoo neutralise`."""

import sys
from argparse import Namespace
from pathlib import Path

from fer_models import Recognizer
from fer_models.errors import InputError
from fer_models.faces.neutral import AT_REST
from fer_models.faces.neutral.saving import FORMATS, encoded
from fer_models.faces.read import Source, has_several, opening, read_image
from fer_models.storage import check_output, is_stream, terminal_text, write_bytes
from fer_zoo.cli.options import Commands, add_overwrite, command, positive


def register(commands: Commands) -> None:
    parser = command(commands, "neutralise", neutralise)
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument("--output", "-o", type=Path, required=True, metavar="FILE", help=", ".join(FORMATS))
    parser.add_argument("--face", type=positive, metavar="N", help="only the Nth from the left; default: every face")
    parser.add_argument("--strength", type=float, default=1, help="from 0, no change, to 1, the default")
    add_overwrite(parser)


def neutralise(args: Namespace) -> None:
    """the photo at full size, with its faces at rest"""
    output, suffix = args.output, args.output.suffix.lower()
    if is_stream(output):
        suffix = suffix if suffix in FORMATS else ".png"
    elif output.is_dir():
        raise InputError(f"{output} is a folder; --output takes a file's name.")
    elif suffix not in FORMATS:
        raise InputError(f"{output} must end in one of {', '.join(FORMATS)}.")
    else:
        check_output(output, [args.photo], args.overwrite)

    source, recognizer = Source.of(args.photo), Recognizer()
    rgb = read_image(source)
    faces = dict(enumerate(recognizer.predict(rgb), 1))
    if not faces:
        raise InputError(f"No face was found in {source.name}, so nothing was written.")
    if args.face:
        if args.face not in faces:
            raise InputError(f"There is no face {args.face} in {source.name}, which has {len(faces)}.")
        faces = {args.face: faces[args.face]}
    rgb, reasons = recognizer.neutralise_faces(rgb, list(faces.values()), args.strength)
    for number, reason in zip(faces, reasons, strict=True):
        if reason:
            print(f"Face {number} is left alone: {reason}.", file=sys.stderr)
    if not {None, AT_REST} & set(reasons):
        raise InputError(f"No face in {source.name} could be neutralised, so nothing was written.")
    write_bytes(output, encoded(rgb, source, suffix))
    with opening(source) as image:
        first = f", from the first picture in {source.name}" if has_several(image) else ""
    print(terminal_text(f"Wrote {output}{first}. Faces changed: {reasons.count(None)}."), file=sys.stderr)
