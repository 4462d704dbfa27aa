import json
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from scipy.stats import ttest_rel

from fer_models.data import registry, stored
from fer_models.data.dataset import Dataset, Split
from fer_models.labels import ALL, BASIC
from fer_models.methods import fusion_resnet, method_class
from fer_models.training import modules
from fer_models.training.loop import Run, to_batch
from fer_zoo.cli import main
from leaderboard.papers import reproduce
from leaderboard.papers.experiments import ABLATIONS, PAPERS, WHOLE, Protocol, ablation_experiments, claim_experiments
from leaderboard.papers.findings import Finding, shipped_findings
from leaderboard.papers.folds import NEUTRAL, deal, with_neutral
from leaderboard.papers.tables import ablation_rows


def laboratory(name="ckplus", labels=("happy", "sad", "contempt"), people=10):
    """Three near-identical frames of each person in each class. They are noise, so no class can be learned."""
    random = np.random.default_rng(0)
    sequences = random.integers(20, 230, (people * len(labels), 6, 6)).repeat(8, 1).repeat(8, 2)
    crops = (sequences.repeat(3, 0) + random.integers(-5, 5, (3 * len(sequences), 48, 48))).astype(np.uint8)
    subjects, targets = np.divmod(np.arange(len(crops)) // 3, len(labels))
    return Dataset(name, labels, {"test": Split(crops, targets, {"subjects": subjects})})


@pytest.fixture
def add(monkeypatch):
    def add(dataset):
        monkeypatch.delitem(registry.KNOWN, dataset.name, raising=False)
        return registry.keep(dataset, overwrite=True)

    return add


def test_strict_folds_share_nobody_and_test_every_original_once():
    dataset, protocol = laboratory(), Protocol("people", 5, 5, enlarged_to=270)
    deals = [deal(dataset, protocol, run) for run in range(5)]
    for one in deals:
        assert (one.shared("subjects"), one.shared("pictures")) == (0, 0)
        assert len(one.train) == 3 * (90 - len(one.test))
    tested = sorted(crop.tobytes() for one in deals for crop in one.test.crops)
    assert tested == sorted(crop.tobytes() for crop in dataset.split("test").crops)


def test_the_papers_folds_hold_augmented_copies_on_both_sides():
    one = deal(laboratory(), Protocol("pictures", 10, 3, enlarged_to=600), 0)
    assert (len(one.train), len(one.test)) == (540, 60)
    assert (one.shared("subjects"), one.shared("pictures")) == (100, 100)
    assert len({crop.tobytes() for crop in [*one.train.crops, *one.test.crops]}) == 600


def test_balanced_protocols_leave_out_neutral_and_keep_the_official_test_set():
    faces = laboratory(labels=("happy", "sad", "neutral")).split("test")
    dataset = Dataset(
        "rafdb",
        ("happy", "sad", "neutral"),
        {"train": faces.take(np.arange(57)), "test": faces.take(np.arange(57, 90))},
    )
    paper = deal(dataset, Protocol("pictures", 10, 10, per_class=20), 0)
    assert np.bincount([*paper.train.targets, *paper.test.targets]).tolist() == [0, 0, 0, 20, 20]
    strict = deal(dataset, Protocol("test", per_class=20), 0)
    assert np.bincount(strict.train.targets).tolist() == [0, 0, 0, 18, 18]
    assert (len(strict.test), strict.shared("pictures")) == (21, 0)
    train, source = with_neutral(strict.train, dataset, 0)
    assert source == "rafdb's training set"
    assert {c.tobytes() for c in train.crops[train.targets == NEUTRAL]} <= {c.tobytes() for c in faces.crops[:57]}


def test_first_frames_come_only_from_the_training_people():
    dataset = laboratory()
    faces = dataset.split("test")
    faces.extra["first_frames"] = np.ones_like(faces.crops) * faces.extra["subjects"].astype("u1")[:, None, None]
    one = deal(dataset, Protocol("people", 5, 5), 0)
    train, source = with_neutral(one.train, dataset, 0)
    assert "first frames" in source
    assert set(train.crops[train.targets == NEUTRAL, 0, 0]) == set(one.train.extra["subjects"])


def test_reproduce_shows_a_leak_and_keeps_finished_folds(add, tmp_path, monkeypatch, capsys):
    add(laboratory())
    command = ["reproduce", "gap_svm", "--smoke", "--jobs", "1", "--runs", str(tmp_path)]
    real, calls = reproduce.trial, []

    def dying(*args):
        calls.append(args)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*args)

    monkeypatch.setattr(reproduce, "trial", dying)
    assert main(command) == 130
    monkeypatch.setattr(stored, "load", loads := Mock(wraps=stored.load))
    assert main(command) == 0
    assert loads.call_count == 1
    assert len(calls) == 5  # four folds, and the one that was cut short
    out, err = capsys.readouterr()
    assert "fer2013; jaffe" in err and "a smoke test" in out and "softmax" in out
    paper, strict = (
        Finding.model_validate_json((tmp_path / "papers-smoke" / f"gap_svm@ckplus.{kind}.json").read_bytes())
        for kind in ("paper", "strict")
    )
    assert paper.mean("same_person") == 100 and paper.mean("nearest_picture") > 80
    assert strict.mean("same_person") == 0 and strict.mean("nearest_picture") < 70

    add(laboratory(people=11))
    assert main(command) == 0
    assert len(calls) == 9  # folds of other data are not reused


def test_cycle_neutral_borrows_neutral_faces_in_parallel(add, tmp_path):
    add(laboratory())
    add(Dataset("fer2013", BASIC, {"train": laboratory(labels=BASIC).split("test")}))
    experiment = next(claim_experiments("cycle_neutral"))
    [finding] = reproduce.reproduce([experiment], reproduce.Settings(tmp_path, smoke=True), jobs=2)
    assert [fold.neutral_from for fold in finding.folds] == ["fer2013's training set"] * 2
    assert list(finding.folds[0].rivals) == ["own CNN", "gates alone"]


def test_a_new_expression_starts_from_the_other_generators():
    parent, child = modules.load("cycle_neutral.fer2013"), modules.relabelled("cycle_neutral.fer2013", ALL)
    theirs, mine = (m.generators.down12[0].weight.unflatten(0, (len(m.expressions), -1)) for m in (parent, child))
    assert torch.equal(mine[:6], theirs) and torch.allclose(mine[6], theirs.mean(0))


@pytest.mark.parametrize("method", ABLATIONS)
def test_every_variant_changes_what_is_learned(method, monkeypatch):
    """From one seed, so a variant that did nothing would give the whole method's very scores."""
    untrained = partial(timm.create_model, in_chans=1, num_classes=0, zero_init_last=False)
    monkeypatch.setattr(fusion_resnet, "pretrained", lambda name, _: untrained(name).state_dict())
    data, scores = to_batch(laboratory(people=17).split("test"), torch.device("cpu")), set()
    for experiment in (experiments := list(ablation_experiments(method))):
        torch.manual_seed(0)
        module = method_class(method)(("happy", "sad", "contempt"), **experiment.options)
        schedule = replace(experiment.schedule, steps=1, batch=24 if method == "dmtl" else 4, stage_steps={})
        module.fit(Run(data, data, "cpu", None, "", schedule=schedule))
        scores.add(module.scores(data["images"][:2]).detach().numpy().tobytes())
    assert len(scores) == len(experiments)


def test_ablations_use_a_paired_interval():
    findings = [finding for finding in shipped_findings() if finding.method == "dmtl" and finding.kind == "ablation"]
    scores = {finding.variant: [fold.accuracy for fold in finding.folds] for finding in findings}
    rows = ablation_rows(findings)
    assert len(rows) == 3
    for row in rows:
        low, high = ttest_rel(scores[row["variant"]], scores[WHOLE]).confidence_interval()
        assert (row["change"] - row["margin"], row["change"] + row["margin"]) == pytest.approx((low, high), abs=0.011)
        assert (row["verdict"] == "within noise") == (low < 0 < high)
        assert (row["verdict"] == "the part helps") == (high < 0)


def test_the_shipped_results_are_those_of_the_declared_experiments():
    declared = {
        (e.method, e.dataset, e.kind, e.variant): (str(e.protocol), e.protocol.runs, reproduce.budget(e))
        for method in PAPERS
        for e in (*claim_experiments(method), *ablation_experiments(method))
        if e.dataset != "mmi"
    }
    shipped = {
        (f.method, f.dataset, f.kind, f.variant): (f.protocol, len(f.folds), f.budget) for f in shipped_findings()
    }
    assert shipped == declared


def test_leaderboard_papers(capsys):
    assert main(["leaderboard", "--papers", "--format", "json"]) == 0
    rows = {(row["method"], row["dataset"]): row for row in json.loads(capsys.readouterr().out)}
    assert sum(row["claimed"] is not None for row in rows.values()) == 10
    for key in (("onpp_cnn", "private"), ("cycle_neutral", "mmi")):
        assert rows[key]["not_run"] and rows[key]["paper_protocol"] is rows[key]["strict_protocol"] is None
    assert all(rows[method, data]["strict_same_person"] == 0 for method in PAPERS for data in ("ckplus", "jaffe"))
    rafdb = rows["cycle_neutral", "rafdb"]
    assert (rafdb["paper_measure"], rafdb["strict_measure"]) == ("accuracy", "mean recall")
    assert (rafdb["authors"], rafdb["title"][-14:]) == ("Xiao, Zhang, Mao and Huang", "style transfer")
    for options, text in ((["--papers"], "not run"), (["--ablations", "--format", "csv"], "no attention")):
        assert main(["leaderboard", *options]) == 0
        assert text in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["distilled"], "not one of the papers'"), (["dmtl"], "data add"), (["dmtl", "--dataset", "mmi"], "only these")],
)
def test_reproduce_says_what_is_wrong(arguments, message, capsys):
    assert main(["reproduce", *arguments]) == 1
    assert message in capsys.readouterr().err
