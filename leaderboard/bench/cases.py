"""Each kind of work, timed in turns with its peers so that all share whatever load the machine has."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from fer_models import Face, Recognizer, list_models
from fer_models.faces.geometry import overlap
from fer_models.faces.read import read_image
from fer_models.stream import Stream
from leaderboard.bench.material import Frames
from leaderboard.timing import in_turns, median_ms, once_ms

if TYPE_CHECKING:  # it needs torch
    from leaderboard.bench.assembled import Assembled

# Photos (N, H, W, 3) to the milliseconds that they took and the faces found, as timed in the peer's own process.
TimedPeer = Callable[[np.ndarray], Any]
FER_FRAMES = 25  # of each clip; `fer` keeps nothing from one frame to the next


@dataclass(frozen=True)
class Timing:
    work: str
    ms: float
    peer: str = ""
    peer_ms: float | None = None
    note: str = ""

    @property
    def times_faster(self) -> float | None:
        return self.peer_ms and self.peer_ms / self.ms


def photos(
    ours: Recognizer, assembled: "Assembled | None", fer: TimedPeer | None, images: list[np.ndarray]
) -> Iterator[Timing]:
    def each(predict: Callable[[np.ndarray], Sequence[object]]) -> int:
        return sum(len(predict(image)) for image in images)

    timers: dict[str, Callable[[], float]] = {}
    found = {}
    if assembled:
        timers["YuNet + B0"] = partial(once_ms, partial(each, assembled.predict))
        found["YuNet + B0"] = each(assembled.predict)
    if fer:
        timers["fer"], found["fer"] = lambda: fer(np.stack(images))[0], fer(np.stack(images))[1]
    mine = each(ours.predict)
    own, *theirs = in_turns([partial(once_ms, partial(each, ours.predict)), *timers.values()]) / len(images)
    note = f"{len(images)} photos; {mine} faces"
    for name, ms in zip(timers, theirs, strict=True):
        yield Timing("640×480 photo", own, name, ms, f"{note} against {found[name]}")
    if not timers:
        yield Timing("640×480 photo", own, note=note)


def video(
    ours: Recognizer, assembled: "Assembled | None", fer: TimedPeer | None, clips: list[Frames]
) -> Iterator[Timing]:
    def tracked() -> list[list[Face]]:
        streams = [(Stream(ours), clip) for clip in clips]
        return [stream.update(rgb, seconds).faces for stream, clip in streams for seconds, rgb in clip]

    frames = [rgb for clip in clips for _, rgb in clip]
    sample = np.stack(frames[:: -(-len(frames) // (FER_FRAMES * len(clips)))])
    same = [
        any(f.label == alone.label and overlap(np.array(f.box), np.array(alone.box)) > 0.5 for f in faces)
        for faces, rgb in zip(tracked(), frames, strict=True)
        for alone in ours.predict(rgb)
    ]
    note = f"{len(frames):,} frames; {100 * sum(same) / max(1, len(same)):.1f}% of {len(same):,} faces as in a photo"
    timers: dict[str, Callable[[], float]] = {}
    if assembled:
        timers["YuNet + B0"] = lambda: once_ms(lambda: list(map(assembled.predict, sample))) / len(sample)
    if fer:
        timers["fer"] = lambda: fer(sample)[0] / len(sample)
    own, *theirs = in_turns([lambda: once_ms(tracked) / len(frames), *timers.values()])
    yield from (Timing("640×480 video frame", own, name, ms, note) for name, ms in zip(timers, theirs, strict=True))
    if not timers:
        yield Timing("640×480 video frame", own, note=note)


def model(ours: Recognizer, assembled: "Assembled | None", face: Face) -> Iterator[Timing]:
    jobs: list[Callable[[], object]] = [partial(ours.predict_crops, face.crop[None])]
    jobs += [assembled.one_face(face.portrait)] if assembled else []
    own, *theirs = in_turns([partial(median_ms, job) for job in jobs], rounds=15)
    yield Timing("default model, one face", own, *(("B0", theirs[0]) if theirs else ()))
    batch = partial(Recognizer(threads=2).predict_crops, np.stack([face.crop] * 256))
    each = median_ms(batch, seconds=2) / 256
    yield Timing("default model, batched on two threads", each, note=f"{1000 / each:,.0f} faces a second")


def methods(face: Face) -> Iterator[Timing]:
    for name in list_models(ready=True)[1:]:
        recognizer = Recognizer(name, threads=1)
        [own_face] = recognizer.reread([face])
        jobs = partial(recognizer.predict_crops, own_face.crop[None]), partial(recognizer.explain, own_face)
        own, explaining = in_turns([partial(median_ms, job) for job in jobs], rounds=3)
        yield Timing(f"{name}, one face", own, note=f"{explaining:.0f} ms to explain it")


def large_photos(ours: Recognizer, files: list[Path]) -> Iterator[Timing]:
    def mean_ms(work: Callable[[str], object]) -> float:
        return statistics.fmean(once_ms(partial(work, str(file))) for file in files)

    decoders: dict[str, Callable[[str], object]] = {"OpenCV's decoding": cv2.imread, "Pillow's decoding": read_image}
    own, *theirs = in_turns([partial(mean_ms, work) for work in (ours.predict, *decoders.values())])
    megabytes = np.mean([file.stat().st_size for file in files]) / 1e6
    for name, ms in zip(decoders, theirs, strict=True):
        note = f"{len(files)} files of {megabytes:.1f} MB; {own / ms:.2f} times the decoding alone"
        yield Timing("12-megapixel JPEG file", own, name, ms, note)
