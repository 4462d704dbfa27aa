"""One pass through a video file with PyAV: each frame's number and time, and what is missing.

FFmpeg plays what it can and says little about the rest, so damage is worked out here from what it hands over.
"""

import heapq
import math
import os
import struct
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import Type
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from fer_models.errors import InputError
from fer_models.faces.read import MAX_PIXELS, Source, check_size, naming_faults

MAX_SIDE = 16_384
# Playlists and the like are left out: FFmpeg would open the files and addresses that they list.
_CONTAINERS = "mov,matroska,avi,mpeg,mpegts,asf,flv,ogg,mxf,dv,rm,wtv,nut,ivf,yuv4mpegpipe,h264,hevc,mpegvideo,m4v"
_BROADCASTS = ("mpegts", "mpeg")
_PADDED = ("mov", *_BROADCASTS)  # their padding would pass for lost bytes, and losses show in other ways
_STILLS = ("heic", "heix", "mif1", "avif", "crx ")  # photos in MP4's container, of which FFmpeg would give one tile
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_DECODER = {"max_pixels": str(MAX_PIXELS)}  # so that a header can't make it allocate more

Shot = tuple[int, float, Callable[[], np.ndarray]]  # number, seconds, and a function that gives the upright RGB


class NotAClipError(InputError):
    """Some other kind of file, as against a clip that can't be read."""


class _Nameless:
    """A file without the name from whose ending FFmpeg would guess its format."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read, self.tell, self._seek = file.read, file.tell, file.seek

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError):  # a damaged index points anywhere
            return -1


@contextmanager
def opened(source: Source, max_pixels: int) -> Iterator["Footage"]:
    with naming_faults(source.name), source.open() as file:
        head, size = file.read(4096), file.seek(0, os.SEEK_END)
        file.seek(0)
        try:
            options = {"format_whitelist": _CONTAINERS} | _DECODER
            container = av.open(_Nameless(file), "r", options=options)
        except av.FFmpegError as error:
            kind = InputError if head[4:8] == b"ftyp" else NotAClipError
            raise kind(f"{source.name} is not a video, or is truncated or damaged ({error.strerror}).") from error
        with container:
            yield Footage(container, source.name, max_pixels, head, size)


class Footage:
    def __init__(self, container: InputContainer, name: str, max_pixels: int, head: bytes, size: int) -> None:
        tracks = [track for track in container.streams.video if Disposition.attached_pic not in track.disposition]
        if not tracks or container.metadata.get("major_brand") in _STILLS:
            raise NotAClipError(f"{name} has no video track.")
        if not (known := [track for track in tracks if track.codec_context]):
            raise InputError(f"{name} can't be read: its video is in an unknown codec.")
        self._stream = stream = max(known, key=lambda track: track.codec_context.width * track.codec_context.height)
        stream.codec_context.options, stream.codec_context.thread_count = dict(_DECODER), 1
        self._container, self._name, self._max_pixels, self._size = container, name, max_pixels, size
        self._kind = container.format.name.split(",")[0]
        self._tick, self._step = float(stream.time_base or 1), 1 / float(stream.guessed_rate or 25)
        self._pixel_shape, self._converter = float(stream.sample_aspect_ratio or 1), VideoReformatter()
        if stream.codec_context.height:
            self._shown_width(stream.codec_context.width, stream.codec_context.height)
        self.seconds = container.duration / av.time_base if container.duration else None
        if self._kind == "avi" and stream.frames:  # FFmpeg shortens the length to suit the file's size
            self.seconds = stream.frames * self._tick
        stated, self._padding = _asf_sizes(head) if self._kind == "asf" else (0, 0)
        self._cut_short = size < stated or (self._kind == "mpegts" and all(size % block for block in (188, 192, 204)))
        self.share_read = 0.0
        self.origin = math.inf  # when the first frame is shown, or would have been
        self.damage: list[float] = []  # the times, on the file's own clock, at which something is wrong
        self.gaps: list[float] = []  # and those at which the frames lost to it start and end
        self._reached = 0.0  # the end of the last packet of any track
        self._lost_bytes: deque[float] = deque(maxlen=9)  # the times of packets that came after some

    def shots(self, skip_to: float = -math.inf) -> Iterator[Shot]:
        """Frames with times on the file's own clock, from the last key frame at or before `skip_to`."""
        # AVI records only the order of decoding, and FFmpeg can't tell when these codecs' frames are shown.
        unordered = self._kind == "avi" and self._stream.codec_context.name in ("h264", "hevc")
        times: list[int] = []
        number, seconds, matrix, gap = 0, None, None, None
        for packet, wanted in self._from_key_frame(skip_to):
            if not wanted:
                number += not packet.is_discard
                continue
            if unordered and packet is not None and packet.dts is not None:
                heapq.heappush(times, packet.dts)
            for frame in self._decode(packet):
                stamp = heapq.heappop(times) if times else frame.pts
                due = min(self.damage, default=None) if seconds is None else seconds + self._step
                clock = (due or 0) if stamp is None else stamp * self._tick
                if seconds is not None and clock <= seconds and self._is_troubled(clock, seconds):
                    continue  # the decoder has lost the order
                seconds, due = clock if seconds is None else max(clock, seconds + 1e-3), clock if due is None else due
                self.origin = min(self.origin, due, seconds)
                gap = (due, seconds) if seconds - due > self._step / 2 else gap
                if gap and self._is_troubled(*gap):  # the sign may come a few frames after it
                    self.gaps += gap
                    number, gap = number + round((gap[1] - gap[0]) / self._step), None
                if frame.is_corrupt:
                    self.damage.append(seconds)
                matrix = _display_matrix(frame) if matrix is None else matrix
                yield number, seconds, partial(self._rgb, frame, self._shown_width(frame.width, frame.height), matrix)
                number += 1

    def _decode(self, packet: Any) -> list[av.VideoFrame]:
        try:
            return self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            if self.origin < math.inf or self._kind not in _BROADCASTS:  # which may start in mid-picture
                known = packet is not None and packet.pts is not None
                self.damage.append(packet.pts * self._tick if known else self._reached)
            return []

    def _is_troubled(self, start: float, end: float) -> bool:
        """Phones and screen recorders leave gaps between frames too, so one is damage only beside another sign."""
        return self._kind == "mxf" or any(start - 1 < at < end + 0.2 for at in [*self._lost_bytes, *self.damage[-9:]])

    @property
    def is_truncated(self) -> bool:
        """Once every frame is read: the file says that it is longer."""
        stated = 0 if self._kind in ("asf", *_BROADCASTS) else self.seconds or 0  # these are told by their size
        return self._cut_short or self._reached < stated - max(0.2, 2.5 * self._step)

    def _from_key_frame(self, seconds: float) -> Iterator[tuple[Any, bool]]:
        """Each packet and whether to decode it, then None. Unlike a seek, this lets the skipped be counted."""
        held, key, skipping = list[Any](), None, seconds > -math.inf
        for packet in self._packets():
            if skipping and packet.is_keyframe and packet.pts is not None and packet.pts * self._tick <= seconds:
                yield from ((earlier, False) for earlier in held)
                held, key = [], packet.pts
            held.append(packet)
            skipping &= packet.dts is None or packet.dts * self._tick <= seconds
            if not (skipping := skipping and len(held) < 1000):
                yield from self._shown_after(key, held)
                held = []
        yield from self._shown_after(key, held)
        yield None, True

    def _shown_after(self, key: int | None, packets: list[Any]) -> Iterator[tuple[Any, bool]]:
        """Frames that are stored after a key frame but shown before it need the frames that were skipped."""
        return ((packet, key is None or packet.pts is None or packet.pts >= key) for packet in packets)

    def _packets(self) -> Iterator[Any]:
        """The video's packets, on a clock that doesn't go back where two recordings were joined."""
        shift, last = 0, None
        # Bytes between packets are headers and padding, or what the demuxer gave up on.
        place, unaccounted, usual = None, 0, self._padding
        try:
            for packet in self._container.demux():
                ours = packet.size and packet.stream_index == self._stream.index
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None and packet.time_base:
                    end = (stamp + (packet.duration or 0)) * packet.time_base.numerator / packet.time_base.denominator
                    self._reached = max(self._reached, end) if ours or self._kind != "avi" else self._reached
                if packet.pos is not None:
                    unaccounted += packet.pos - (packet.pos if place is None else place)
                    place, self.share_read = packet.pos, packet.pos / self._size
                if ours:
                    if last is not None and packet.dts is not None and self._kind in _BROADCASTS:
                        back = last - packet.dts - shift
                        shift += back + round(self._step / self._tick) if back * self._tick > self._step else 0
                    if shift:
                        packet.pts, packet.dts = (None if at is None else at + shift for at in (packet.pts, packet.dts))
                    last = last if packet.dts is None else packet.dts
                    if unaccounted > 1000 + 2 * usual and self._kind not in _PADDED and stamp is not None:
                        self._lost_bytes.append((stamp + shift) * self._tick)
                    usual, unaccounted = max(usual, unaccounted), 0
                    if packet.is_corrupt and not shift:
                        self.damage.append((last or 0) * self._tick)
                    yield packet
                unaccounted -= packet.size
        except av.FFmpegError:
            self._cut_short = True
        except IndexError:  # PyAV, at the end, if a track began in mid-file
            pass

    def _shown_width(self, width: int, height: int) -> int:
        width = round(width * self._pixel_shape)
        check_size(width, height, self._name, self._max_pixels)
        if max(width, height) > MAX_SIDE:
            raise InputError(f"{self._name} is {width}×{height}, over the limit of {MAX_SIDE:,} pixels a side.")
        return width

    def _rgb(self, frame: av.VideoFrame, width: int, matrix: list[int]) -> np.ndarray:
        rgb: np.ndarray = self._converter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
        across, down = matrix[0], matrix[4]
        if abs(matrix[1]) > abs(across):
            rgb, across, down = cv2.transpose(rgb), matrix[3], matrix[1]
        if across < 0 or down < 0:
            rgb = cv2.flip(rgb, 0 if across >= 0 else 1 if down >= 0 else -1)
        return np.ascontiguousarray(rgb)


def _display_matrix(frame: av.VideoFrame) -> list[int]:
    """3×3, by rows. Its angle alone would turn a mirrored clip upside down."""
    stated = frame.side_data.get(Type.DISPLAYMATRIX)
    return [1, 0, 0, 0, 1] if stated is None else np.frombuffer(bytes(stated), np.int32).tolist()


def _asf_sizes(head: bytes) -> tuple[int, int]:
    """Of the file and of its blocks, as the header states them. FFmpeg passes on neither."""
    at = head.find(_ASF_PROPERTIES)
    return struct.unpack_from("<40xQ48xI", head, at) if 0 <= at <= len(head) - 100 else (0, 0)
