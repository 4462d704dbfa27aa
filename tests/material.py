"""Pictures, clips and files for the tests, all made from the two public-domain portraits."""

import io
import os
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from scripts.serving import EXAMPLES

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("FER_ZOO_TEST_DATA", ROOT.parent / "shared" / "data"))  # optional; see docs/contributing.md
YUNET = DATA / "face_detection_yunet_2023mar.onnx"
NAMES = ["angry", "disgust", "fear", "happy", "sad", "surprise", "neutral"]


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def busts(side=160):
    """Head and shoulders of the smiling portrait and of the straight-faced one."""
    areas = {"eileen_collins": (110, 10, 350, 250), "grace_hopper": (40, 20, 490, 470)}
    return [np.asarray(Image.open(EXAMPLES / f"{n}.jpg").crop(a).resize((side, side))) for n, a in areas.items()]


def scene(*placed, size=(640, 360)):
    """A grey frame with each (picture, x, y) laid on it; later ones cover earlier ones."""
    frame = Image.new("RGB", size, (110, 115, 120))
    for picture, x, y in placed:
        frame.paste(Image.fromarray(picture), (round(x), round(y)))
    return np.asarray(frame)


def write_clip(path, frames, times=None, rotation=0, codec="libx264", mirror=False, aspect=1, sound=0, **options):
    """At 25 frames a second unless `times` are given, with `sound` seconds of silence. `options` are the muxer's."""
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=25, options={"g": "10"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.pix_fmt = "yuv420p"
        if codec != "libx264":  # or they would spend nearly all on the first frames
            stream.codec_context.bit_rate = 2_000_000
        if rotation or mirror:
            stream.set_display_rotation(rotation, hflip=mirror)
        if aspect != 1:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if sound:
            track = container.add_stream("aac", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*track.encode(silence), *track.encode()])
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")
            if times:
                frame.pts, frame.time_base = round(1000 * times[index]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def class_folders(root, crops_by_folder, copies=8):
    """Slightly shifted copies of each folder's crop."""
    for folder, crop in crops_by_folder.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for n in range(copies):
            cv2.imwrite(str(root / folder / f"{n}.png"), np.roll(crop, (n % 3 - 1, n // 3 - 1), (0, 1)))
    return root
