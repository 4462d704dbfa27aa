"""Reading and writing clips, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from fer_models.errors import InputError
from fer_models.faces.read import MAX_PIXELS, check_size

# Playlists and the like are left out: FFmpeg would open the files and addresses that they list.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg"
_MILLISECOND = Fraction(1, 1000)


class Clip:
    """Iterating gives (seconds from the start, upright RGB frame)."""

    def __init__(self, path: Path, max_pixels: int = MAX_PIXELS) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            check_size(stream.width, stream.height, str(path), max_pixels)
            self.seconds = container.duration / av.time_base if container.duration else None
            self._rate = float(stream.guessed_rate or 25)
            self._promised = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            with self.path.open("rb") as file, av.open(file, "r", options={"format_whitelist": _CONTAINERS}) as clip:
                if not clip.streams.video:
                    raise InputError(f"{self.path} has no video track.")
                yield clip
        except av.FFmpegError as error:
            raise InputError(f"{self.path} is not a video, or is damaged ({error.strerror}).") from error
        except OSError as error:
            raise InputError(f"{self.path} can't be read: {error.strerror}.") from error

    def __iter__(self) -> Iterator[tuple[float, np.ndarray]]:
        start, end = None, 0.0
        with self._open() as container:
            stream = container.streams.video[0]
            for index, frame in enumerate(container.decode(stream)):
                time = index / self._rate if frame.pts is None else frame.time
                start = time if start is None else start
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                rgb = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
                yield time - start, np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))
                end = time + float(frame.duration * (frame.time_base or 0))
        if start is None or end - start < 0.9 * self._promised - 1:
            raise InputError(f"{self.path} is truncated: its frames stop after {end - (start or 0):.1f} seconds.")


@contextmanager
def writing(path: Path) -> Iterator[Callable[[float, np.ndarray], None]]:
    """Yield a function that appends a frame at a time in seconds, to an MP4 that browsers play."""
    with av.open(str(path), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "crf": "23"})
        stream.pix_fmt = "yuv420p"
        stream.time_base = stream.codec_context.time_base = _MILLISECOND
        last = -1

        def append(seconds: float, rgb: np.ndarray) -> None:
            nonlocal last
            if last < 0:  # H.264 wants even sides
                stream.height, stream.width = (max(2, side // 2 * 2) for side in rgb.shape[:2])
            frame = av.VideoFrame.from_ndarray(rgb, format="rgb24")
            frame.pts = last = max(last + 1, round(seconds * 1000))
            frame.time_base = _MILLISECOND
            container.mux(stream.encode(frame))

        yield append
        container.mux(stream.encode())
