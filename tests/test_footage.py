"""A clip is read whole, or the error says what is missing."""

import av
import numpy as np
import pytest
from PIL import Image

from fer_models.errors import InputError
from fer_models.faces.span import WHOLE, Span
from fer_models.faces.video import Clip
from tests.material import busts, write_clip

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

FRAMES = [np.roll(busts(96)[0], n, 1) for n in range(75)]
GRAINY = [
    frame // 2 + np.random.default_rng(n).integers(0, 99, (96, 96, 1), np.uint8) for n, frame in enumerate(FRAMES)
]
KINDS = {
    "h264.mp4": "libx264",
    "h264.mkv": "libx264",
    "h264.avi": "libx264",
    "h264.ts": "libx264",
    "h264.m2ts": "libx264",
    "vp8.webm": "libvpx",
    "mpeg4.avi": "mpeg4",
    "mpeg2.mxf": "mpeg2video",
    "wmv.wmv": "wmv2",
    "flv.flv": "flv",
}


@pytest.fixture(scope="module", params=KINDS)
def content(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / request.param
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    return write_clip(path, GRAINY, codec=KINDS[request.param], **options).read_bytes()


def read(file, span=WHOLE, **limits):
    """Each frame's number, time and pixels, and the error that follows them."""
    frames = []
    try:
        for number, seconds, rgb in Clip(file, **limits).read(span):
            frames.append((number, round(seconds, 3), rgb.tobytes()))
    except InputError as error:
        return frames, str(error)
    return frames, None


def test_a_whole_clip_and_any_part_of_it(content):
    frames, error = read(content)
    assert [frame[:2] for frame in frames] == [(n, round(n / 25, 3)) for n in range(75)] and not error
    for first in (1, 9, 10, 11, 48, 70):
        assert read(content, Span(first / 25, (first + 20) / 25, 3)) == (frames[first : first + 20 : 3], None)
    assert "no frame in the time asked for" in read(content, Span(9))[1]


def test_half_a_clip_gives_its_frames_and_says_where_it_ends(content):
    frames, error = read(content[: len(content) // 2 + 1])
    assert 10 < len(frames) < 60 and f"stop at {frames[-1][1]:.1f}" in error


def test_what_follows_damage_is_read_and_the_damage_is_reported(content):
    third, lost = len(content) // 3, len(content) // 5
    frames, error = read(content[:third] + bytes(lost) + content[third + lost :])
    assert frames[-1][2] == read(content)[0][-1][2] and ("damaged" in error or "truncated" in error)


def test_frames_before_the_start_are_not_decoded(tmp_path, monkeypatch):
    from fer_models.faces.footage import Footage

    clip, real, packets = write_clip(tmp_path / "a.mp4", FRAMES), Footage._decode, []
    monkeypatch.setattr(Footage, "_decode", lambda *args: (packets.append(1), real(*args))[1])
    assert len(read(clip, Span(2, 2.2))[0]) == 5 and len(packets) < 25


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_longer_sound_and_pauses_are_no_damage(tmp_path, name):
    times = [n / 25 + 2 * (n > 30) for n in range(75)]
    frames, error = read(write_clip(tmp_path / name, FRAMES, times, sound=7))
    assert [seconds for _, seconds, _ in frames] == pytest.approx(times, abs=0.002) and not error


@pytest.mark.parametrize(("name", "codec"), [("a.wmv", "wmv2"), ("a.webm", "libvpx")])
def test_a_stuttering_recording_is_no_damage(tmp_path, name, codec):
    frames, error = read(write_clip(tmp_path / name, FRAMES, [n / 25 + n // 5 / 2 for n in range(75)], codec=codec))
    assert [frame[0] for frame in frames] == list(range(75)) and not error


def test_joined_recordings_run_on(tmp_path):
    frames, _ = read(write_clip(tmp_path / "a.ts", FRAMES[:25]).read_bytes() * 2)
    assert [frame[:2] for frame in frames] == [(n, round(n / 25, 3)) for n in range(50)]


@pytest.mark.parametrize("turns", range(4))
def test_a_mirrored_clip_is_shown_as_ffmpeg_shows_it(tmp_path, turns):
    stored = FRAMES[0][:64]
    ((_, rgb),) = Clip(write_clip(tmp_path / "a.mp4", [stored], rotation=90 * turns, mirror=True))
    assert np.abs(rgb.astype(int) - np.fliplr(np.rot90(stored, turns))).mean() < 10


def test_a_title_need_not_be_utf8(tmp_path):
    with av.open(str(tmp_path / "a.avi"), "w") as container:
        container.metadata["title"] = "cafXYZ"
        stream = container.add_stream("mpeg4")
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(FRAMES[0], "rgb24")), *stream.encode()])
    frames, error = read((tmp_path / "a.avi").read_bytes().replace(b"XYZ", b"\xe9\xe9\xe9"))
    assert len(frames) == 1 and not error


def test_limits_hold_on_what_is_decoded(tmp_path):
    small = write_clip(tmp_path / "a.ts", FRAMES * 3).read_bytes()
    large = write_clip(tmp_path / "b.ts", [np.tile(FRAMES[0], (4, 4, 1))] * 3).read_bytes()
    frames, error = read(small + large, max_pixels=100_000)
    assert len(frames) == 225 and "384×384, over the limit" in error
    assert (
        "19200×192, over the limit"
        in read(write_clip(tmp_path / "c.mp4", [np.tile(FRAMES[0], (2, 2, 1))] * 2, aspect=100))[1]
    )


def test_progress_needs_no_stated_length(tmp_path):
    clip = Clip(write_clip(tmp_path / "a.webm", FRAMES, codec="libvpx", live="1"))
    shares = [clip.progress for _ in clip]
    assert clip.seconds is None and shares == sorted(shares) and 0.3 < shares[37] < 0.7 and clip.progress == 1


@pytest.mark.parametrize("name", ["a.gif", "a.webp", "a.png"])
def test_an_animation_keeps_its_times(tmp_path, name):
    first, *rest = map(Image.fromarray, FRAMES[:30:10])
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=[50, 200, 50])
    assert [seconds for seconds, _ in Clip(tmp_path / name)] == pytest.approx([0, 0.05, 0.25])
    content = (tmp_path / name).read_bytes()
    assert read(content[: len(content) * 5 // 6])[1]
