import copy
import re
import shutil
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from fer_models import Recognizer, load_model, save_model
from fer_models.data.dataset import Split
from fer_models.methods import method_class
from fer_models.methods.base import softmax_loss
from fer_models.training import damage, heads, loop, sampling
from fer_models.training.augment import augment
from fer_models.training.calibrate import fit_temperature
from fer_models.training.depthwise import FastDepthwise
from fer_models.training.frozen import Int8Frozen
from fer_models.training.loop import Run, to_batch
from fer_models.training.recipe import Recipe, Recipes
from fer_models.training.settings import Settings
from fer_models.training.step import Step
from fer_models.training.zoo import small_methods
from fer_zoo.cli import main
from tests import tiny_backbone
from tests.material import EXAMPLES, ROOT, class_folders


def train_toy(folder, die_after=None, seed=0, minutes=None, **changes):
    """Tell dark pictures from light ones. Returns the weights, the run, and how many steps this call took."""
    targets = np.arange(64) % 2
    pixels = np.random.default_rng(0).integers(0, 100, (64, 48, 48)) + 150 * targets[:, None, None]
    data = to_batch(Split(pixels.astype(np.uint8), targets), torch.device("cpu"))
    torch.manual_seed(seed)
    network = nn.Sequential(nn.AvgPool2d(12), nn.BatchNorm2d(1), nn.Flatten(), nn.Dropout(0.1), nn.Linear(16, 2))
    run, steps = Run(data, data, "cpu", folder, f"seed {seed}", seed, minutes=minutes), []

    def loss(batch):
        if len(steps) == die_after:
            raise KeyboardInterrupt
        steps.append(1)
        return softmax_loss(network)(batch)

    recipe = Recipe(epochs=5, batch=16, learning_rate=0.05, **changes)
    run.descend("toy", network, Recipes(recipe, recipe), loss, lambda: run.score(network))
    return network[-1].weight, run, len(steps)


@pytest.mark.parametrize(("changes", "left"), [({}, (12, 5)), ({"lap": 3, "average": 0.5, "damage": 0.2}, (11, 7))])
def test_a_killed_run_resumes_to_the_same_weights(changes, left, tmp_path, monkeypatch):
    monkeypatch.setattr("fer_models.training.loop.SAVE_EVERY", 0)
    whole, run, _ = train_toy(tmp_path / "whole", **changes)
    assert run.stages[0]["curve"][-1]["validation_accuracy"] == 100
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path / "cut", die_after=10, **changes)
    resumed, run, steps = train_toy(tmp_path / "cut", **changes)
    assert torch.equal(resumed, whole)
    assert (steps, len(run.stages[0]["curve"])) == left


def test_state_is_not_written_after_every_short_epoch(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: 0))
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path, die_after=19)
    assert not list(tmp_path.iterdir())
    assert train_toy(tmp_path)[2] == 20 and train_toy(tmp_path)[2] == 0


@pytest.mark.parametrize("tick", [1, 5])
def test_the_schedule_fills_the_minutes_at_any_speed(tick, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=count(0, tick).__next__))
    rates, take = [], Step.__call__
    monkeypatch.setattr(Step, "__call__", lambda self, rows, rate: rates.append(rate) or take(self, rows, rate))
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path, die_after=150 // tick, minutes=4)
    _, run, steps = train_toy(tmp_path, minutes=4)
    assert steps < 150 / tick  # it went on from what was saved
    assert 240 <= sum(point["seconds"] for point in run.stages[0]["curve"]) <= 240 + 2 * tick
    assert max(rates) > 0.049 and rates[-1] < 0.0005


def test_a_long_stage_ends_with_its_averaged_weights_and_a_short_one_with_its_last():
    last = train_toy(None, average=0)[0]
    assert torch.equal(train_toy(None, average=0.99)[0], last)
    assert 0 < (train_toy(None, average=0.6)[0] - last).abs().max() < 0.05


def test_rare_classes_are_drawn_by_the_root_of_their_share():
    targets = (torch.arange(1000) < 100).long()
    drawn = sampling.epoch(Recipe(1, batch=10, balance=0.5), F.one_hot(targets), 0).flatten()
    assert targets[drawn].sum().item() == pytest.approx(250, abs=15)
    assert set(drawn.bincount(minlength=1000)[:100].tolist()) == {2, 3}
    assert len(sampling.epoch(Recipe(1, batch=10), F.one_hot(targets), 0).unique()) == 1000


def test_frozen_layers_in_8_bits_give_nearly_the_same_answers_and_gradients():
    torch.manual_seed(0)
    layer = nn.Linear(400, 300).requires_grad_(False)
    rows = torch.randn(64, 400) * torch.logspace(-2, 2, 64)[:, None]
    rows[:, 7] *= 50  # as a few of a transformer's channels are
    rows.requires_grad_()
    with Int8Frozen():
        fast = layer(rows)
    assert "_Linear" in fast.grad_fn.name()
    towards = torch.randn(64, 300)
    ours, theirs = ((y, *torch.autograd.grad(y, rows, towards)) for y in (fast, layer(rows)))
    for mine, exact in zip(ours, theirs, strict=True):
        errors = (mine - exact).norm(dim=1) / exact.norm(dim=1)
        # That channel takes √50 of the 63 levels' range, so rounding costs a row up to √50 / 63 / 2.
        assert errors.max() < 50**0.5 / 126


@pytest.mark.parametrize("kind", [damage.blur, damage.coarsen, damage.add_noise, damage.compress])
@pytest.mark.parametrize("shape", [(1, 48, 48), (3, 100, 100)])
def test_damage_changes_a_face_and_leaves_it_recognisable(kind, shape, crops):
    torch.manual_seed(0)
    face = F.interpolate(torch.tensor(crops[:1, None]) / 255, shape[1:], mode="bilinear").expand(8, *shape)
    changes = (kind(face) - face).abs().mean((1, 2, 3))
    assert changes.min() > 0.002 and changes.max() < 0.1 and len(changes.unique()) > 3


def test_merging_heads_blends_their_odds_and_takes_the_prior_out():
    both, head, features = nn.Linear(4, 15), nn.Linear(4, 8), torch.randn(3, 4)
    seen = torch.rand(15) + 0.1
    heads.merge(both, head, seen, blend=0.25, correction=0.5)
    original, voted = (both(features) - 0.5 * seen.log()).split([7, 8], dim=1)
    merged = head(features)
    torch.testing.assert_close(merged[:, :7], 0.25 * original + 0.75 * voted[:, :7])
    torch.testing.assert_close(merged[:, 7] - merged[:, 6], voted[:, 7] - voted[:, 6])


def test_a_gpu_that_torch_cannot_use_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert main(["train", "gap_svm"]) == 1
    assert "--device cpu" in capsys.readouterr().err
    assert Settings(device="cpu").chosen_budget() == "cpu"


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


@pytest.mark.parametrize("method", small_methods())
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


def test_classes_of_ones_own_with_scores_before_and_after(crops, tmp_path, capsys):
    faces = class_folders(tmp_path / "faces", {"pain": crops[0], "bored": crops[1]})
    command = ["train", "distilled", "--data", str(faces), "--quick", "--runs", str(tmp_path)]
    assert main([*command, "--output", str(tmp_path / "mine")]) == 0
    printed = capsys.readouterr().out
    assert re.findall(r"(Before|After).* n = 2, accuracy ([\d.]+)%", printed) == [
        ("Before", "0.00"),
        ("After", "100.00"),
    ]
    assert re.search(r"pain +1 +100\.0", printed)
    tuned = Recognizer(tmp_path / "mine")
    assert [tuned.predict_cropped(crop).label for crop in crops[:2]] == ["pain", "bored"]


def test_fine_tuning_leaves_other_files_at_its_output_alone(crops, tmp_path, capsys):
    faces = class_folders(tmp_path / "faces", {"pain": crops[0], "bored": crops[1]})
    picture = faces / "pain" / "0.png"
    content = picture.read_bytes()
    assert main(["train", "gap_svm", "--data", str(faces), "--output", str(picture)]) == 1
    assert "not a folder" in capsys.readouterr().err and picture.read_bytes() == content
    (tmp_path / "model.safetensors").write_bytes(b"\0 another program's")
    assert main(["train", "gap_svm", "--data", str(faces), "--output", str(tmp_path)]) == 1
    assert (tmp_path / "model.safetensors").read_bytes() == b"\0 another program's"


def test_inheriting_keeps_each_labels_own_rows():
    parent = load_model("cycle_neutral.fer2013")
    child = method_class("cycle_neutral")(["happy", "surprise", "neutral"], **parent.options).eval()
    child.inherit(parent)
    faces = torch.rand(2, 1, 48, 48)
    torch.testing.assert_close(child.neutralise(faces), parent.neutralise(faces)[:, [3, 5]])
    assert torch.equal(child.one_hot.weight, parent.one_hot.weight[[3, 5, 6]])


def test_a_module_changed_by_hand_can_be_saved(crops, tmp_path):
    module = copy.deepcopy(load_model("dmtl.fer2013"))
    module.fine.classify[-1].bias.data[1] = 100
    save_model(module, tmp_path / "mine")
    assert Recognizer(tmp_path / "mine").predict_cropped(crops[0]).label == "disgust"


def test_the_worked_example(crops, tmp_path, monkeypatch, capsys):
    start, cache = tiny_backbone.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    for folder in ("faces", "new-faces"):
        class_folders(tmp_path / folder, {"pain": crops[0], "bored": crops[1]})
    shutil.copy(EXAMPLES / "both.jpg", "photo.jpg")
    text = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    printed = []
    with tiny_backbone.using(cache):
        for line in re.search(r"```sh\n(.*?)```", text, re.S)[1].splitlines():
            assert main([str(start) if word == "siglip.ferplus" else word for word in line.split()[1:]]) == 0
            printed.append(capsys.readouterr().out)
    assert re.findall(r"(Before|After).* n = 2, accuracy (\d+)", printed[0]) == [("Before", "0"), ("After", "100")]
    assert "n = 16, accuracy 100" in printed[1]
    assert re.findall(r"^ +\d +(\w+)", printed[2], re.M) == ["pain", "bored"]
