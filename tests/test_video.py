import subprocess
import sys

import numpy as np
import pytest

from fer_models import Face
from fer_models.errors import InputError
from fer_models.faces.video import Clip, writing
from fer_models.stream import Smoother, Stream
from tests.material import busts, scene, write_clip

SMILING, STRAIGHT = busts()


def who(recognizer, frames):
    """For each frame, each expression's person. The two portraits' expressions tell them apart."""
    stream = Stream(recognizer, finest=400)
    return [{f.label: f["person"] for f in stream.update(frame, n / 25).faces} for n, frame in enumerate(frames)]


def test_people_who_cross_keep_their_numbers(recognizer):
    seen = who(recognizer, [scene((SMILING, 10 + 8 * n, 90), (STRAIGHT, 470 - 8 * n, 100)) for n in range(58)])
    assert seen[0] == seen[-1] == {"happy": 1, "neutral": 2}
    assert {person for frame in seen for person in frame.values()} == {1, 2}


def test_someone_who_returns_keeps_their_number_and_a_stranger_does_not_take_it(recognizer):
    gap = [scene()] * 30
    frames = [scene((SMILING, 20, 20))] * 3 + gap + [scene((STRAIGHT, 20, 20))] * 3 + gap + [scene((SMILING, 400, 150))]
    seen = who(recognizer, frames)
    assert (seen[0], seen[10], seen[34], seen[-1]) == ({"happy": 1}, {}, {"neutral": 2}, {"happy": 1})


def test_a_cut_to_another_person_in_the_same_place(recognizer):
    assert who(recognizer, [scene((SMILING, 20, 20)), scene((STRAIGHT, 20, 20))]) == [{"happy": 1}, {"neutral": 2}]


def test_a_still_scene_is_seldom_searched_but_a_newcomer_is_seen_at_once(recognizer, monkeypatch):
    real, scans = recognizer.detector.detect, []
    monkeypatch.setattr(recognizer.detector, "detect", lambda *args: (scans.append(1), real(*args))[1])
    one, two = scene((SMILING, 20, 20)), scene((SMILING, 20, 20), (STRAIGHT, 300, 100))
    seen = who(recognizer, [scene()] * 10 + [one] * 11 + [two] * 3)
    assert list(map(len, seen)) == [0] * 10 + [1] * 11 + [2] * 3 and len(scans) == 5


def test_labels_do_not_flicker_but_do_follow():
    def face(happy):
        return Face(label="happy" if happy > 0.5 else "sad", probabilities={"happy": happy, "sad": 1 - happy})

    smoother, shown = Smoother(face(0.6), 0), []
    for n, happy in enumerate([0.35, 0.65] * 20 + [0.05] * 8, start=1):
        smoother.update(face(happy), n / 25)
        shown.append((smoother.label, smoother.uncertain))
    assert set(shown[:40]) == {("happy", False)} and shown[-1] == ("sad", False)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_rotated_phone_clips_are_upright(recognizer, tmp_path, turns):
    upright = scene((SMILING, 20, 200), size=(240, 400))
    clip = write_clip(tmp_path / "a.mov", [np.rot90(upright, -turns)] * 2, rotation=90 * turns)
    frame = next(recognizer.predict_video(clip))
    assert np.abs(frame.image.astype(int) - upright).mean() < 4 and frame.faces[0].label == "happy"


def test_variable_frame_rates_survive_reading_and_writing(tmp_path):
    times = [0, 0.04, 0.5, 0.52, 1.7]
    source = write_clip(tmp_path / "a.mp4", [scene(size=(64, 48))] * 5, times)
    with writing(tmp_path / "b.mp4") as append:
        for seconds, rgb in Clip(source):
            append(seconds, rgb[:47, :63])  # odd sides too
    assert [seconds for seconds, _ in Clip(tmp_path / "b.mp4")] == pytest.approx(times, abs=0.002)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_length(tmp_path):
    """In a process of its own, and by resident size, so that a leak in a C library shows too."""
    clip = write_clip(tmp_path / "a.mp4", [scene((SMILING, 0, 20), (STRAIGHT, 160, 20), size=(320, 240))] * 500)
    code = (
        "import sys; from fer_models import Recognizer\n"
        "for frame in Recognizer().predict_video(sys.argv[1]):\n"
        "    if frame.index in (49, 499): print(open('/proc/self/statm').read().split()[1])"
    )
    early, late = map(int, subprocess.check_output([sys.executable, "-c", code, clip]).split())
    assert late < 1.05 * early


def test_a_playlist_is_not_followed(tmp_path):
    write_clip(tmp_path / "other.mp4", [scene()])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match=r"list\.mp4 is not a video"):
        Clip(tmp_path / "list.mp4")


def test_a_truncated_clip_is_reported(tmp_path):
    random = np.random.default_rng(0)
    with writing(tmp_path / "a.mp4") as append:
        for n in range(100):
            append(n / 10, random.integers(0, 256, (48, 64, 3), np.uint8))
    content = (tmp_path / "a.mp4").read_bytes()
    (tmp_path / "a.mp4").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=r"a\.mp4.*(truncated|damaged)"):
        list(Clip(tmp_path / "a.mp4"))
