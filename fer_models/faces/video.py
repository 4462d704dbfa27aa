"""Reading and writing clips, a frame at a time."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np

from fer_models.errors import InputError
from fer_models.faces.footage import NotAClipError, Shot, opened
from fer_models.faces.read import MAX_PIXELS, Picture, Source, decode, is_picture, opening, pages
from fer_models.faces.span import WHOLE, Span

_MILLISECOND = Fraction(1, 1000)
_BT601 = 6  # FFmpeg's number for the colour matrix that OpenCV uses, faster than FFmpeg's own conversion


class Clip:
    """A video or an animated picture. Iterating gives (seconds from the first frame, upright RGB frame).

    A damaged clip gives every frame that can be decoded, and then raises an error that says where the fault is.
    """

    def __init__(self, file: Picture | Source, max_pixels: int = MAX_PIXELS) -> None:
        self._source, self._max_pixels = Source.of(file, "The clip"), max_pixels
        self.name = self._source.name
        self.seconds: float | None = None  # the length, where the file states it
        self.progress = 0.0  # how much has been read, from 0 to 1
        self._is_picture = is_picture(self._source)
        if not self._is_picture:
            with opened(self._source, max_pixels) as footage:
                self.seconds = footage.seconds

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        return ((seconds, rgb) for _, seconds, rgb in self.read())

    def read(self, span: Span = WHOLE) -> Generator[tuple[int, float, np.ndarray]]:
        """The number in the whole clip, the time and the pixels of each frame in `span`."""
        seen, seconds = 0, 0.0
        for number, seconds, rgb in self._animation(span) if self._is_picture else self._video(span):
            if seconds >= span.first:
                if not seen % span.every:
                    yield number, seconds, rgb()
                seen += 1
        if not seen:
            raise InputError(f"{self.name} has no frame in the time asked for; the last before is at {seconds:.2f} s.")
        self.progress = 1.0

    def _video(self, span: Span) -> Iterator[Shot]:
        origin, seconds, stopped = None, None, False
        if span.start:
            with opened(self._source, self._max_pixels) as footage:
                origin = next((footage.origin for _ in footage.shots()), None)
        with opened(self._source, self._max_pixels) as footage:
            for number, clock, rgb in footage.shots(-math.inf if origin is None else origin + span.first):
                origin = footage.origin if origin is None else origin
                if stopped := clock - origin >= span.last:
                    break
                seconds = clock - origin
                self.progress = min(1, seconds / self.seconds if self.seconds else footage.share_read)
                yield number, seconds, rgb
            if origin is None or (seconds is None and not stopped):
                raise InputError(f"{self.name} is damaged: none of its frames can be decoded.")
            damage = sorted(
                min(max(0, clock - origin), self.seconds or math.inf) for clock in footage.damage + footage.gaps
            )
            faults = _places([at for at in damage if span.first <= at < span.last])
            if not stopped and footage.is_truncated:
                stated = f" of {self.seconds:.1f}" if self.seconds else ""
                faults.append(f"truncated: its frames stop at {seconds:.1f}{stated} seconds")
        if faults:
            raise InputError(f"{self.name} is {', and '.join(faults)}.")

    def _animation(self, span: Span) -> Iterator[Shot]:
        with opening(self._source, self._max_pixels) as image:
            seconds = 0.0
            for number in pages(image):
                if seconds >= span.last:
                    return
                self.progress = number / (number + 100)  # counting a GIF's frames takes as long as reading them
                draft = decode(image, self._source, max_pixels=self._max_pixels)
                yield number, seconds, partial(np.asarray, draft.rgb)
                delay = image.info.get("duration") or 0
                seconds += (delay if delay > 10 else 100) / 1000  # as browsers play it


def is_video(source: Source) -> bool:
    """By its content. So is, for all that can be told, a file that can't be opened."""
    try:
        with opened(source, MAX_PIXELS):
            return True
    except InputError as error:
        return not isinstance(error, NotAClipError)


def _places(damage: list[float]) -> list[str]:
    if not damage:
        return []
    first, last = f"{damage[0]:.1f}", f"{damage[-1]:.1f}"
    where = f"at {first}" if first == last else f"between {first} and {last}"
    return [f"damaged {where} seconds, where frames are missing or marred"]


@contextmanager
def writing(path: Path) -> Iterator[Callable[[float, np.ndarray], None]]:
    """Yield a function that appends a frame at a time in seconds, to an MP4 that browsers play."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", options={"preset": "superfast", "crf": "25"})
        codec, last = stream.codec_context, -1
        codec.pix_fmt, codec.colorspace = "yuv420p", _BT601
        stream.time_base = codec.time_base = _MILLISECOND

        def append(seconds: float, rgb: np.ndarray) -> None:
            nonlocal last
            if last < 0:  # H.264 wants even sides
                codec.height, codec.width = (max(2, side // 2 * 2) for side in rgb.shape[:2])
            if rgb.shape[:2] != (codec.height, codec.width):
                rgb = cv2.resize(rgb, (codec.width, codec.height))
            planes: np.ndarray = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
            frame = av.VideoFrame.from_ndarray(planes, format="yuv420p")
            frame.pts = last = max(last + 1, round(seconds * 1000))
            frame.time_base = _MILLISECOND
            container.mux(stream.encode(frame))

        yield append
        if last >= 0:
            container.mux(stream.encode())
