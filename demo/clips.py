"""Clips that visitors send, by page or API, and the limits on them."""

from collections.abc import Iterator
from pathlib import Path

from fer_models import Recognizer, stream
from fer_models.errors import InputError

MAX_SECONDS, MAX_FRAMES, MAX_PIXELS = 300, 18_000, 4096 * 2304


def frames(file: Path, recognizer: Recognizer) -> Iterator[tuple[stream.Frame, float]]:
    """Each frame, and the share of the clip that has been read."""
    from fer_models.faces.video import Clip  # FFmpeg is slow to import, and the app starts without it

    too_long = InputError(f"{file} is over the limit of {MAX_SECONDS // 60} minutes or {MAX_FRAMES:,} frames.")
    clip = Clip(file, MAX_PIXELS)
    if clip.seconds and clip.seconds > MAX_SECONDS + 1:  # browsers' recordings don't state it
        raise too_long
    for frame in stream.frames(recognizer, clip):
        if frame.seconds > MAX_SECONDS + 1 or frame.index >= MAX_FRAMES:
            raise too_long
        yield frame, clip.progress
