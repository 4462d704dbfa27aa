"""`train --all`, as on a machine with a GPU and no network: two steps of every stage, on noise."""

import socket
import traceback
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fer_models import Recognizer, load_model
from fer_models.checkpoints.files import open_checkpoint
from fer_models.data import registry
from fer_models.data.dataset import Dataset, Split
from fer_models.labels import ALL, BASIC
from fer_models.methods import method_class
from fer_models.methods.distilled import Distilled
from fer_models.training import inputs, loop, modules, zoo
from fer_models.training.step import Step
from fer_zoo.cli import main
from tests import tiny_backbone

aten = torch.ops.aten


class Capturable(TorchDispatchMode):
    """Notes what a CUDA graph can't hold: reading values back, and making tensors from Python's numbers."""

    def __init__(self):
        super().__init__()
        self.faults = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        masked = func.overloadpacket in (aten.index, aten.index_put, aten.index_put_) and any(
            index is not None and index.dtype == torch.bool for index in args[1]
        )
        waits = func.overloadpacket is not aten.index and (
            {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags)
        )
        if masked or waits or (func.overloadpacket is aten.lift_fresh and args[0].ndim):
            ours = [f for f in traceback.extract_stack() if "fer_models" in f.filename and "__torch" not in f.name]
            self.faults.add(f"{func} in {ours[-1].line}")
        return func(*args, **(kwargs or {}))


@pytest.fixture
def command(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    rows = Split(random.integers(0, 256, (168, 48, 48), np.uint8), np.arange(168) % 7)
    voted = replace(rows, extra={"votes": 10 * np.eye(8, dtype=int)[rows.targets]})
    monkeypatch.setattr(registry, "KNOWN", {})
    registry.keep(Dataset("fer2013", BASIC, {"train": rows, "validation": rows.take(np.arange(21))}))
    registry.keep(Dataset("ferplus", ALL, {"train": voted, "validation": voted.take(np.arange(21))}))
    teacher, cache = tiny_backbone.write(tmp_path / "teacher", ALL)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(Distilled, "teacher", str(teacher))
    return ["train", "--all", "--smoke", "--recipe", "gpu", "--jobs", "1", "--runs", str(tmp_path / "runs")]


def refuse(*args, **options):
    raise ValueError("out of reach")


def test_once_prepared_it_needs_neither_the_network_nor_the_teacher(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(inputs, "create_model", lambda name, _, **options: timm.create_model(name, **options))
    assert main([*command, "--prepare"]) == 0
    monkeypatch.setattr(inputs, "create_model", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    capsys.readouterr()

    watch, take, taken = Capturable(), Step.take, []

    def watched(self, rows):
        taken.append(self)
        if taken.count(self) == 1:  # the first step makes the optimiser's state, before any capture
            return take(self, rows)
        with watch:
            return take(self, rows)

    monkeypatch.setattr(Step, "take", watched)
    monkeypatch.setattr(loop, "Int8Frozen", lambda: None)  # which only some CPUs use, and no GPU
    assert main([*command, "--overwrite"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 7
    assert not watch.faults
    assert len(taken) == 2 * sum(len(method_class(method).recipes) for method in zoo.small_methods())  # each once

    runs = tmp_path / "runs"
    both = [runs / f"distilled.{name}-smoke" for name in ("fer2013", "ferplus")]
    assert "teacher_ferplus_loss" in open_checkpoint(both[0]).config.training["stages"][0]["curve"][0]
    assert torch.equal(*(load_model(folder).backbone.conv_stem.weight for folder in both))
    faces = np.random.default_rng(0).integers(0, 32, (4, 48, 48), np.uint8)
    student = Recognizer(both[1])
    np.testing.assert_allclose(student.predict_crops(faces), student.predict_crops(8 * faces), atol=0.01)

    assert not list(runs.rglob("*.pt"))
    written = {path: path.stat().st_mtime_ns for path in runs.glob("*-smoke/*")}
    assert main(command) == 0
    capsys.readouterr()
    assert main([*command, "--recipe", "cpu"]) == 1
    assert capsys.readouterr().err.count("another recipe") == 6
    assert {path: path.stat().st_mtime_ns for path in written} == written


def test_one_methods_failure_ends_no_other(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(zoo, "small_methods", lambda: ["dmtl", "gap_svm"])
    monkeypatch.setattr(method_class("dmtl"), "fit", refuse)
    assert main(command) == 1
    printed = capsys.readouterr()
    assert "dmtl: out of reach" in printed.err and "gap_svm.fer2013-smoke" in printed.out


def test_the_minutes_are_shared_between_methods_and_stages(command, monkeypatch):
    given = []
    monkeypatch.setattr(zoo, "train", lambda name, settings, keep_state: given.append(settings.minutes))
    list(zoo.train_all(zoo.Settings(minutes=30, overwrite=True), jobs=1))
    assert given == [5] * 7  # the two distilled checkpoints come from one run
    for method in zoo.small_methods():
        assert sum(recipes.share for recipes in method_class(method).recipes) == pytest.approx(1)


def test_the_adapter_trains_and_its_backbone_does_not(command, tmp_path, monkeypatch):
    start, kind = load_model(Distilled.teacher), method_class("siglip")
    monkeypatch.setattr(kind, "frozen", start.frozen)
    monkeypatch.setattr(kind, "new_options", start.options)
    assert main(["train", "siglip", "--smoke", "--runs", str(tmp_path)]) == 0
    trained, new = load_model(tmp_path / "siglip.ferplus-smoke"), modules.new("siglip", ALL, **start.options)
    for (name, after), before in zip(
        trained.vision_model.named_parameters(), new.vision_model.parameters(), strict=True
    ):
        assert torch.equal(after, before) != name.endswith((".up", ".down")), name


def test_a_recipe_goes_on_from_a_checkpoint_of_its_own_method(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(inputs, "create_model", refuse)
    train = ["train", "distilled", "--smoke", "--runs", str(tmp_path), "--start"]
    assert main([*train, "dmtl.fer2013"]) != 0 and "can't start from dmtl.fer2013" in capsys.readouterr().err
    assert main([*train, "distilled.ferplus"]) == 0
    folder = tmp_path / "distilled.ferplus-smoke"
    assert open_checkpoint(folder).config.training["continues"] == open_checkpoint("distilled.ferplus").config.training
    before, after = (load_model(model).backbone.conv_head.weight for model in ("distilled.ferplus", folder))
    assert 0 < (after - before).abs().max() < 0.01
