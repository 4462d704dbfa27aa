import copy
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch import nn

from fer_models import Recognizer, load_model, save_model
from fer_models.checkpoints.files import open_checkpoint
from fer_models.data import registry
from fer_models.data.dataset import Dataset, Split
from fer_models.labels import ALL, BASIC
from fer_models.methods import METHODS, method_class
from fer_models.methods.base import softmax_loss
from fer_models.training import distil
from fer_models.training.augment import augment
from fer_models.training.calibrate import fit_temperature
from fer_models.training.depthwise import FastDepthwise
from fer_models.training.loop import Run, to_batch
from fer_models.training.recipe import Recipe, Recipes
from fer_zoo.cli import main
from tests.material import class_folders


def train_toy(folder, die_after=None, seed=0):
    """Tell dark pictures from light ones. Returns the weights, the run, and how many steps this call took."""
    targets = np.arange(64) % 2
    pixels = np.random.default_rng(0).integers(0, 100, (64, 48, 48)) + 150 * targets[:, None, None]
    data = to_batch(Split(pixels.astype(np.uint8), targets), torch.device("cpu"))
    torch.manual_seed(seed)
    network = nn.Sequential(nn.AvgPool2d(12), nn.BatchNorm2d(1), nn.Flatten(), nn.Dropout(0.1), nn.Linear(16, 2))
    run, steps = Run(data, data, "cpu", folder, f"seed {seed}", seed), []

    def loss(batch):
        if len(steps) == die_after:
            raise KeyboardInterrupt
        steps.append(1)
        return softmax_loss(network)(batch)

    recipe = Recipe(epochs=5, batch=16, learning_rate=0.05)
    run.descend("toy", network, Recipes(recipe, recipe), loss, lambda: run.score(network))
    return network[-1].weight, run, len(steps)


def test_a_killed_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("fer_models.training.loop.SAVE_EVERY", 0)
    whole, run, _ = train_toy(tmp_path / "whole")
    assert run.stages[0]["curve"][-1]["validation_accuracy"] == 100
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path / "cut", die_after=10)
    resumed, run, steps = train_toy(tmp_path / "cut")
    assert torch.equal(resumed, whole)
    assert (steps, len(run.stages[0]["curve"])) == (12, 5)


def test_another_runs_state_is_not_reused(tmp_path):
    first, second = train_toy(tmp_path), train_toy(tmp_path, seed=1)
    assert second[2] == 20 and not torch.equal(first[0], second[0])


@pytest.mark.parametrize(
    ("size", "stride", "padding", "side"), [(3, 1, 1, 8), (3, 2, 1, 8), (5, 2, 2, 7), (2, 2, 0, 9)]
)
def test_fast_depthwise_gradients_are_torchs(size, stride, padding, side):
    layer = nn.Conv2d(4, 4, size, stride, padding, groups=4, bias=False).double()
    x = torch.randn(2, 4, side, side + 1, dtype=torch.double, requires_grad=True)
    with FastDepthwise():
        fast = layer(x)
    assert "Depthwise" in fast.grad_fn.name()
    ours, theirs = (torch.autograd.grad(y.square().sum(), [x, layer.weight]) for y in (fast, layer(x)))
    torch.testing.assert_close(ours, theirs)


def test_augmentation_keeps_the_range_and_varies_by_image(crops):
    changed = augment(torch.tensor(crops[:1, None]).expand(16, -1, -1, -1) / 255, 1, 0.25)
    assert changed.min() >= 0 and changed.max() <= 1 and len(changed.unique(dim=0)) == 16


def test_calibration_recovers_a_known_temperature():
    torch.manual_seed(0)
    logits = 2 * torch.randn(20_000, 7)
    assert fit_temperature(3 * logits, torch.multinomial(logits.softmax(1), 1)[:, 0]) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fine_tunes_on_a_folder(method, crops, tmp_path):
    faces = class_folders(tmp_path / "faces", {"Happiness": crops[0], "neutral": crops[1]})
    command = ["train", method, "--data", str(faces), "--epochs", "2", "--runs", str(tmp_path / "runs")]
    assert main(command) == 0
    tuned = Recognizer(tmp_path / "runs" / f"{method}.faces")
    assert tuned.labels == ["happy", "neutral"]
    assert tuned.predict_crops(crops[:2]).argmax(1).tolist() == [0, 1]
    assert tuned.explain(tuned.predict_cropped(crops[0])).label == "happy"
    record = tuned.checkpoint.config.training
    assert (
        record["fine_tuned_from"].startswith(method) and record["hardware"] and len(record["stages"][0]["curve"]) == 2
    )
    assert main(command) == 1  # it would replace a finished checkpoint


def test_inheriting_keeps_each_labels_own_rows():
    parent = load_model("cycle_neutral.fer2013")
    child = method_class("cycle_neutral")(["happy", "surprise", "neutral"]).eval()
    child.inherit(parent)
    faces = torch.rand(2, 1, 48, 48)
    torch.testing.assert_close(child.neutralise(faces), parent.neutralise(faces)[:, [3, 5]])
    assert torch.equal(child.one_hot.weight, parent.one_hot.weight[[3, 5, 6]])


def test_a_module_changed_by_hand_can_be_saved(crops, tmp_path):
    module = copy.deepcopy(load_model("dmtl.fer2013"))
    module.fine.classify[-1].bias.data[1] = 100
    save_model(module, tmp_path / "mine")
    assert Recognizer(tmp_path / "mine").predict_cropped(crops[0]).label == "disgust"


def test_train_all_with_teachers(tmp_path, monkeypatch, capsys):
    """Two steps of every stage of the GPU recipes, on noise, with small untrained backbones for teachers."""
    random = np.random.default_rng(0)
    rows = Split(random.integers(0, 256, (168, 48, 48), np.uint8), np.arange(168) % 7)
    voted = replace(rows, extra={"votes": 10 * np.eye(8, dtype=int)[rows.targets]})
    monkeypatch.setattr(registry, "KNOWN", {})
    registry.keep(Dataset("fer2013", BASIC, {"train": rows, "validation": rows.take(np.arange(21))}))
    registry.keep(Dataset("ferplus", ALL, {"train": voted, "validation": voted.take(np.arange(21))}))
    for module in ("fer_models.methods.layers", "fer_models.training.distil"):
        monkeypatch.setattr(f"{module}.create_model", lambda name, _, **options: timm.create_model(name, **options))
    small = [
        ("test_vit", 32, {"img_size": 32}, distil.TEACHERS[0][3]),
        ("test_convnext", 32, {}, distil.TEACHERS[1][3]),
    ]
    monkeypatch.setattr(distil, "TEACHERS", small)

    command = ["train", "--all", "--smoke", "--recipe", "gpu", "--jobs", "1", "--runs", str(tmp_path)]
    assert main(command) == 0
    assert len(capsys.readouterr().out.splitlines()) == 7
    both = [tmp_path / f"distilled.{name}-smoke" for name in ("fer2013", "ferplus")]
    stages = [stage["name"] for stage in open_checkpoint(both[0]).config.training["stages"]]
    assert stages == ["teacher-test_vit", "teacher-test_convnext", "student"]
    assert torch.equal(*(load_model(folder).backbone.conv_stem.weight for folder in both))

    assert not list(tmp_path.rglob("*.pt"))
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*-smoke/*")}
    assert main(command) == 0
    assert {path: path.stat().st_mtime_ns for path in written} == written
