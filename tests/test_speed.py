"""What the fast paths and the benchmark must get right. Nothing here depends on how long anything takes."""

import json
import sys
import time

import numpy as np
import pytest

from fer_models import Recognizer
from fer_models.checkpoints import cuda
from fer_models.checkpoints.files import SHIPPED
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


@pytest.fixture
def slow_cpu(monkeypatch, crops):
    """A large batch, the right answer, and a slow CPU network. torch's CPU stands in for the CUDA device."""
    monkeypatch.setattr(cuda, "BATCH", 2)
    monkeypatch.setattr(cuda, "START_SECONDS", 0)
    monkeypatch.setattr(cuda, "_device", lambda: "cpu")
    real, sizes = Recognizer("gap_svm.fer2013", threads=1).predict_crops, []
    clock = iter([0, 10, 10, 11, 20, 30, 40, 50])  # the CPU's turn takes 10 s, the device's 1
    monkeypatch.setattr(cuda, "time", type(time)("time"))
    cuda.time.perf_counter = lambda: next(clock)
    wanted = np.concatenate([real(crop) for crop in crops])

    def on_cpu(batch):
        sizes.append(len(batch))
        return np.concatenate([real(crop) for crop in batch])

    return cuda.Faster(SHIPPED / "gap_svm.fer2013", on_cpu), wanted, sizes


def test_a_faster_device_takes_large_batches(slow_cpu, crops):
    network, wanted, sizes = slow_cpu
    np.testing.assert_allclose(network(crops), wanted, atol=2e-4)
    assert np.array_equal(network(crops[:1]), wanted[:1]) and sizes == [2, 1]


@pytest.mark.parametrize("why", ["absent", "slower", "full", "not worth starting"])
def test_otherwise_the_cpu_does_it_all(slow_cpu, crops, monkeypatch, why):
    def full(*_):
        raise RuntimeError("out of memory")

    network, wanted, sizes = slow_cpu
    clock = iter([0, 1, 1, 11])
    changes = {
        "absent": (cuda, "_device", lambda: None),
        "slower": (cuda.time, "perf_counter", lambda: next(clock)),
        "full": (cuda, "_load", full),
        "not worth starting": (cuda, "START_SECONDS", 100),
    }
    monkeypatch.setattr(*changes[why])
    assert np.array_equal(network(crops), wanted) and sizes == [2, 3]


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
