"""What the fast paths and the benchmark must get right. Nothing here depends on how long anything takes."""

import json
import sys

import numpy as np
import pytest

from fer_models.faces.yunet import YuNet
from fer_models.stream import Stream
from fer_zoo.cli import main
from leaderboard import timing
from leaderboard.bench import material
from tests.material import EXAMPLES, busts, scene


def test_a_tracked_face_gets_the_result_of_a_photo(recognizer):
    stream, frames = Stream(recognizer), material.swaying(material.photos([EXAMPLES / "both.jpg"])[0])[:40]
    same = [
        tracked.probabilities == alone.probabilities
        for seconds, rgb in frames
        for tracked, alone in zip(stream.update(rgb, seconds).faces, recognizer.predict(rgb), strict=True)
    ]
    assert len(same) == 80 and np.mean(same) > 0.8


def test_ten_times_the_faces_take_at_most_ten_times_the_work(recognizer, monkeypatch):
    """Counted in the pixels that the detector is shown, which is where the time goes."""
    shown, real, work = [], YuNet.__call__, {}
    monkeypatch.setattr(YuNet, "__call__", lambda self, rgb, *a: shown.append(rgb.size) or real(self, rgb, *a))
    bust = busts(80)[0]
    for columns, rows in ((3, 2), (10, 6)):
        placed = ((bust, 80 * x, 80 * y) for x in range(columns) for y in range(rows))
        work[len(recognizer.predict(scene(*placed, size=(800, 480))))] = sum(shown)
        shown.clear()
    assert work[60] <= 10 * work[6]


def test_bench_times_every_case_beside_its_peers(tmp_path, monkeypatch, capsys):
    """A made-up `fer`, which finds one face in every photo, shows that the adapter is driven as it should be."""
    (tmp_path / "fer").mkdir()
    source = (
        "class FER:\n    def detect_emotions(self, bgr):\n        assert bgr.shape == (480, 640, 3)\n        return [1]"
    )
    (tmp_path / "fer" / "fer.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr("leaderboard.bench.cases.median_ms", lambda work, seconds=0: timing.once_ms(work))
    monkeypatch.setattr("leaderboard.bench.cases.in_turns", lambda timers, rounds=1: timing.in_turns(timers, 1))
    assert main(["bench", "--format", "json", "--fer-python", sys.executable]) == 0
    rows = {(row["work"], row["peer"]): row for row in json.loads(capsys.readouterr().out)}
    assert len(rows) == 14 and all(row["ms"] > 0 for row in rows.values())
    assert rows["640×480 photo", "YuNet + B0"]["note"] == "3 photos; 4 faces against 4"
    assert rows["640×480 photo", "fer"]["note"] == "3 photos; 4 faces against 3"
    row = rows["12-megapixel JPEG file", "OpenCV's decoding"]
    assert row["times_faster"] == pytest.approx(row["peer_ms"] / row["ms"], abs=0.01)
