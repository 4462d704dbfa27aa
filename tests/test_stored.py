"""What earlier releases stored. Each wrote its own folder here, from two grey squares and a made-up JAFFE."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.data import registry
from fer_models.errors import DataError
from fer_zoo.cli import main
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.results import Result
from tests.material import class_folders


@pytest.fixture(params=["0.1.0", "0.2.0"], autouse=True)
def old_home(request, home):
    shutil.copytree(Path(__file__).parent / "stored" / f"home-{request.param}", home, dirs_exist_ok=True)


def test_a_dataset_opens_whole(capsys):
    dataset = registry.load_dataset("mine").at(Spec())
    faces = dataset.split("train")
    assert [dataset.labels[target] for target in faces.targets] == ["happy", "sad"]
    assert np.array_equal(faces.crops, [np.full((48, 48), 60), np.full((48, 48), 160)])
    assert main(["data", "list"]) == 0
    assert "small crops only" in capsys.readouterr().out


@pytest.mark.parametrize("spec", [Spec(96), Spec(48, 3), Spec(alignment=Alignment(face=0.5))])
def test_its_crops_never_pass_as_source_pixels(spec):
    dataset = registry.load_dataset("mine")
    for faces in (dataset, dataset.whole(), dataset.whole().take(np.arange(1))):
        with pytest.raises(DataError, match="Add it again"):
            faces.at(spec)


def test_crops_that_were_the_source_pixels_serve_any_model(home, monkeypatch):
    """CK+48's pictures are 48 pixels wide, and its hash tells it from the owners' frames."""
    shutil.copy(home / "datasets/mine.npz", home / "datasets/ckplus.npz")
    digests = {"train": registry.load_dataset("mine").whole().digest()}
    monkeypatch.setitem(registry.KNOWN, "ckplus", replace(registry.KNOWN["ckplus"], digests=digests))
    assert registry.load_dataset("ckplus").at(Spec(96, 3)).whole().crops.shape == (2, 96, 96, 3)


def test_other_pictures_do_not_replace_it(tmp_path):
    with pytest.raises(DataError, match="already added"):
        registry.add_dataset("mine", class_folders(tmp_path, {"happy": np.zeros((9, 9), np.uint8)}))


def test_a_key_a_result_and_a_submission_agree(home, capsys):
    assert np.bincount(BENCHMARKS["jaffe"].answer_key()).tolist() == [31, 31, 31, 30, 30, 30, 30]
    result = Result.model_validate_json((home / "results/old@jaffe.json").read_bytes())
    recall = {"angry": 51.61, "disgust": 51.61, "fear": 54.84, "happy": 100} | dict.fromkeys(
        ("sad", "surprise", "neutral"), 53.33
    )
    assert result.metrics.recall == recall

    assert main(["submit", str(home / "results/old@jaffe.json")]) == 0
    for options in ([], ["--rescore"]):
        capsys.readouterr()
        assert main(["leaderboard", "-b", "jaffe", "--format", "json", *options]) == 0
        rows = [row for row in json.loads(capsys.readouterr().out) if row["tier"] == "scored"]
        assert [(row["name"], row["accuracy"], row["recall"], row["runtime_ratio"]) for row in rows] == [
            (name, result.accuracy, recall, 0.1) for name in ("kept", "old")
        ]
