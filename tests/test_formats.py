"""What a checkpoint holds: earlier formats, scores, labels of any names, and a backbone that stays on the Hub."""

import json
import shutil
import sys
import tarfile
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file

from fer_models import FerZooError, Recognizer, list_models, load_model, save_model
from fer_models.checkpoints import files, usage
from fer_models.checkpoints.backbone import Backbone
from fer_models.checkpoints.config import Scores
from fer_models.checkpoints.files import SHIPPED, is_ready, open_checkpoint, record_scores
from fer_models.checkpoints.spec import Spec, as_input
from fer_models.errors import CheckpointError
from fer_models.faces.align import cut_faces
from fer_models.training import modules
from fer_zoo.cli import main
from tests import tiny_backbone
from tests.material import ROOT, class_folders
from tests.test_hub import hub  # noqa: F401 (a fixture)

# Each release's `save_model` wrote these, with weights that repeat so that they compress, and its own `answers.json`.
OLD = {"distilled": "0.1.0", "cycle_neutral": "0.1.0", "onpp_cnn": "0.2.0", "gap_svm": "0.2.0"}
WAVES = np.uint8(128 + 100 * np.sin(np.arange(48) / 5) * np.cos(np.arange(48)[:, None] / 7))
LABELS = ("pain, mild", "Ennuyé", "困惑")


def old(method, folder):
    with tarfile.open(ROOT / "tests" / "stored" / f"checkpoints-{OLD[method]}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / method


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "fer_models.training.modules")
    monkeypatch.delattr("fer_models.training.modules")


@pytest.mark.parametrize("method", OLD)
def test_format_1_predicts_and_explains_as_it_did(method, tmp_path, request):
    if method != "gap_svm":  # its three classes are not the shipped model's
        request.getfixturevalue("no_torch")
    recognizer = Recognizer(old(method, tmp_path), threads=1)
    then, face = json.loads((tmp_path / method / "answers.json").read_bytes()), recognizer.predict_cropped(WAVES)
    why = recognizer.explain(face)
    assert face.probabilities == pytest.approx(then["probabilities"], abs=2e-4)
    assert why.heat_map.max() == 1 and list(why.pictures) == list(then["pictures"])
    assert all(np.abs(why.pictures[name][::8, ::8] - np.array(p)).max() <= 1 for name, p in then["pictures"].items())
    assert why.readings == {group: pytest.approx(values, abs=1e-3) for group, values in then["readings"].items()}


def test_without_torch_a_variant_in_format_1_has_its_heat_map_and_says_what_is_missing(tmp_path, no_torch, caplog):
    recognizer = Recognizer(old("gap_svm", tmp_path), threads=1)
    why = recognizer.explain(recognizer.predict_cropped(WAVES))
    assert why.heat_map.max() == 1 and why.readings == {} and "[train]" in caplog.text


@pytest.mark.parametrize("method", ["distilled", "gap_svm", "cycle_neutral"])
def test_format_1_fine_tunes(method, crops, tmp_path):
    faces, tuned = class_folders(tmp_path / "faces", {"happy": crops[0], "neutral": crops[1]}), tmp_path / "tuned"
    options = ["--data", str(faces), "--epochs", "1", "--runs", str(tmp_path / "runs"), "--output", str(tuned)]
    assert main(["train", str(old(method, tmp_path)), *options]) == 0
    assert json.loads((tuned / "config.json").read_bytes())["format"] == 2
    assert Recognizer(tuned, threads=1).predict_crops(crops).shape == (5, 2)


def test_recording_scores_changes_nothing_else(tmp_path):
    before, scores = open_checkpoint(old("onpp_cnn", tmp_path)), Scores(9, 55.6, 50.0, {"happy": 100.0, "sad": 0.0})
    for benchmark in ("rafdb", "jaffe"):
        record_scores(before.folder, benchmark, scores)
    assert open_checkpoint(before.folder).config == replace(before.config, scores={"jaffe": scores, "rafdb": scores})
    recognizer = Recognizer(before.folder, threads=1)
    assert len(recognizer.explain(recognizer.predict_cropped(WAVES)).pictures) == 3


def test_a_full_disk_leaves_the_old_checkpoint_whole(tmp_path, monkeypatch):
    def fill(path, content):
        if path.name == "config.json":
            raise OSError(28, "No space left on device")
        path.write_bytes(content)

    folder = shutil.copytree(SHIPPED / "gap_svm.fer2013", tmp_path / "mine")
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(modules, "to_graph", lambda module: b"another graph")
    monkeypatch.setattr(modules, "write_bytes", fill)
    with pytest.raises(OSError, match="No space"):
        save_model(modules.new("gap_svm", LABELS), folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("labels", [["a"], ["a", "a"], ["a", " "], ["a", "b\x1b[2J"], ["a", 2], "ab"])
def test_labels_must_be_names_that_can_be_told_apart(labels):
    with pytest.raises(FerZooError, match="labels"):
        modules.new("gap_svm", labels)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return tiny_backbone.write(tmp_path_factory.mktemp("tiny"), LABELS)


@pytest.fixture
def tiny(written):
    with tiny_backbone.using(written[1]):
        yield written[0]


def test_only_the_adapter_is_saved_and_both_runtimes_find_the_rest(tiny, recognizer, smile):
    saved, module, colour = load_file(tiny / "model.safetensors"), load_model(tiny), Recognizer(tiny, threads=1)
    frozen = {name for name, tensor in module.named_parameters() if not tensor.requires_grad}
    assert frozen and saved.keys() == module.state_dict().keys() - frozen
    assert colour.spec == module.spec == Spec(32, 3, labels=LABELS)

    (face,) = colour.reread(recognizer.predict(smile))
    assert face == colour.predict(smile)[0] and np.ptp(face.crop, axis=2).max() > 30
    with torch.no_grad():
        wanted = module(torch.tensor(as_input(face.crop[None]))).softmax(1)[0]
    assert face.probabilities == pytest.approx(dict(zip(LABELS, wanted.tolist(), strict=True)), abs=1e-4)
    why = colour.explain(recognizer.predict(smile)[0], LABELS[2])
    assert why.heat_map.shape == (32, 32) and np.array_equal(why.pictures["Crop"], face.crop)
    assert (why.overlay(smile) != smile).any()


def test_an_export_holds_the_backbone_too(tiny, smile, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["export", str(tiny), "-o", "model.onnx"]) == 0
    recognizer = Recognizer(tiny, threads=1)
    alone = onnxruntime.InferenceSession((tmp_path / "model.onnx").read_bytes())
    crops = cut_faces([smile, smile[::-1]], recognizer.spec)
    np.testing.assert_allclose(
        alone.run(None, {"crops": as_input(crops)})[0], recognizer.predict_crops(crops), atol=1e-5
    )
    Image.fromarray(crops[0]).save("face.jpg", "PNG")
    exec(usage.with_onnx_runtime("model.onnx", LABELS, recognizer.spec), {})
    assert capsys.readouterr().out.splitlines()[-1] == recognizer.predict_cropped(crops[0]).label


def test_a_backbone_is_downloaded_only_when_its_model_is_used(written, hub, tmp_path, monkeypatch, caplog, capsys):  # noqa: F811
    content = next(written[1].rglob("*.safetensors")).read_bytes()
    hub.repos[tiny_backbone.REPOSITORY] = [(tiny_backbone.REVISION, {tiny_backbone.FILE: content})]
    shutil.copytree(written[0], tmp_path / "zoo" / "siglip.tiny")
    monkeypatch.setattr(files, "SHIPPED", tmp_path / "zoo")
    amount = f"{len(content) / 1e6:.3g} MB"

    assert list_models() == ["siglip.tiny"] and list_models(ready=True) == []
    assert main(["models"]) == 0 and amount in capsys.readouterr().out
    assert open_checkpoint("siglip.tiny").download_bytes == len(content) and not (tmp_path / "cache").exists()
    for _ in range(2):
        assert Recognizer("siglip.tiny", threads=1).predict_crops(WAVES).shape == (1, 3)
    assert is_ready("siglip.tiny") and caplog.text.count(amount) == 1


def test_a_backbone_that_is_out_of_reach_or_damaged(written, tmp_path):
    with tiny_backbone.using(tmp_path), pytest.raises(FerZooError, match=r"tiny-tower.*HF_HUB_OFFLINE"):
        Recognizer(written[0])
    cache = shutil.copytree(written[1], tmp_path / "hub")
    next(cache.rglob("*.safetensors")).write_bytes(b"cut short")
    with tiny_backbone.using(cache), pytest.raises(CheckpointError, match=r"has 9 bytes.*Delete"):
        Recognizer(written[0])


@pytest.mark.parametrize("change", [{"revision": "main"}, {"file": "../x.safetensors"}, {"file": "model.bin"}])
def test_a_backbone_is_one_pinned_safetensors_file(change):
    with pytest.raises(CheckpointError, match=next(iter(change))):
        replace(Backbone("owner/name", "ab" * 20, "model.safetensors", 1), **change)
