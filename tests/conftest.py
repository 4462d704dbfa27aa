import os
import tempfile
from dataclasses import replace

import numpy as np
import pytest

from tests.material import EXAMPLES, YUNET

os.environ["HF_HUB_OFFLINE"] = "1"  # no test reaches the real Hub; those of the Hub start their own
_hub_cache = tempfile.TemporaryDirectory()  # empty, whatever this machine has downloaded
os.environ["HF_HUB_CACHE"] = _hub_cache.name
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime before the package does


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FER_ZOO_HOME", str(folder))
    for name in ("SPACE_ID", "HF_TOKEN", "FER_ZOO_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    return folder


def pytest_sessionstart():
    """No test reaches the Hub, so the detector must be a file."""
    if "FER_ZOO_DETECTOR" not in os.environ:
        if not YUNET.exists():
            pytest.exit("These tests need a face detector: set FER_ZOO_DETECTOR to the YuNet ONNX file.", 1)
        os.environ["FER_ZOO_DETECTOR"] = str(YUNET)


@pytest.fixture(scope="session")
def recognizer():
    from fer_models import Recognizer

    return Recognizer(threads=1)


@pytest.fixture(scope="session")
def smile():
    from fer_models.faces.read import read_image

    return read_image(EXAMPLES / "eileen_collins.jpg")


@pytest.fixture(scope="session")
def crops(recognizer):
    """The two example faces, their mirror images, and noise."""
    faces = [face.crop for face in recognizer.predict(EXAMPLES / "both.jpg")]
    noise = np.random.default_rng(0).integers(0, 256, (48, 48), np.uint8)
    return np.stack([*faces, *(face[:, ::-1] for face in faces), noise])


@pytest.fixture
def made_up_fer2013(monkeypatch):
    """A function that registers noise as FER2013. Test image i has class i % 7; the first 5 are in train too."""
    from fer_models.data import registry
    from fer_models.data.dataset import Dataset, Split
    from fer_models.labels import BASIC

    pixels = np.random.default_rng(0).integers(0, 256, (3589, 48, 48), np.uint8)
    test = Split(pixels, np.arange(3589) % 7)
    dataset = Dataset("fer2013", BASIC, {"train": test.take(np.arange(5)), "test": test})
    known = replace(registry.KNOWN["fer2013"], counts={}, digests={"test": test.digest()})
    monkeypatch.setitem(registry.KNOWN, "fer2013", known)
    return lambda: registry.keep(dataset)
