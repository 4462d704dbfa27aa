"""What the fast paths and the benchmark must get right. Nothing here depends on how long anything takes."""

import json
import sys

import numpy as np
import pytest

from fer_models.stream import Stream
from fer_zoo.cli import main
from leaderboard import timing
from leaderboard.bench import material
from tests.material import EXAMPLES


def test_a_tracked_face_gets_the_result_of_a_photo(recognizer):
    stream, frames = Stream(recognizer), material.swaying(material.photos([EXAMPLES / "both.jpg"])[0])[:40]
    same = [
        tracked.probabilities == alone.probabilities
        for seconds, rgb in frames
        for tracked, alone in zip(stream.update(rgb, seconds).faces, recognizer.predict(rgb), strict=True)
    ]
    assert len(same) == 80 and np.mean(same) > 0.8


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
