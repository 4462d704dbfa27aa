"""Metrics, benchmarks, `fer-zoo evaluate`, and the results that ship."""

import json

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as theirs

from fer_models import list_models
from fer_models.checkpoints.config import Scores
from fer_models.checkpoints.files import open_checkpoint
from fer_models.labels import ALL, BASIC
from fer_zoo.cli import main
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.metrics import calibration_error, mcnemar, score
from leaderboard.predictions import Predictions
from leaderboard.results import shipped_results


def test_metrics_match_scikit_learn_and_scipy():
    random = np.random.default_rng(0)
    truth = random.integers(0, 7, 500)
    guesses = [np.where(random.random(500) < skill, truth, random.integers(0, 7, 500)) for skill in (0.6, 0.5)]
    first, second = (score(Predictions.from_labels([BASIC[k] for k in g]), truth, BASIC) for g in guesses)
    right, other = (guess == truth for guess in guesses)

    assert first.accuracy == pytest.approx(100 * right.mean())
    assert first.mean_recall == pytest.approx(100 * theirs.balanced_accuracy_score(truth, guesses[0]), abs=0.01)
    assert first.macro_f1 == pytest.approx(100 * theirs.f1_score(truth, guesses[0], average="macro"), abs=0.01)
    assert list(first.recall.values()) == pytest.approx(
        100 * theirs.recall_score(truth, guesses[0], average=None), abs=0.01
    )
    assert np.array_equal(np.array(first.confusion)[:, :7], theirs.confusion_matrix(truth, guesses[0]))
    interval = binomtest(right.sum(), 500).proportion_ci(method="wilson")
    assert first.interval == pytest.approx((100 * interval.low, 100 * interval.high), abs=0.01)
    assert mcnemar(first, second) == pytest.approx(binomtest((right & ~other).sum(), (right ^ other).sum()).pvalue)
    assert mcnemar(first, first) == 1 and first.calibration_error is None


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.9, 0.9, 0.5, 0.5]), np.array([True, False, True, False])) == 20


def test_the_rule_for_missing_classes():
    labels, truth = ("happy", "contempt"), np.array([0, 1, 0])
    rows = np.array([[0.3, 0.7], [0.3, 0.7], [0, 1]])  # the benchmark lacks neutral, and the model lacks contempt
    result = score(Predictions.from_probabilities(rows, ("happy", "neutral")), truth, labels)
    assert result.confusion == [[1, 0, 1], [1, 0, 0]]


def test_derived_benchmarks(made_up_fer2013):
    plain = made_up_fer2013().split("test")
    assert (BENCHMARKS["fer2013-clean"].answer_key() >= 0).sum() == 3589 - 5
    for name in ("blur", "noise", "dark", "occlusion", "rotation"):
        (first, pinned, _), (second, *_) = (BENCHMARKS[f"fer2013-{name}"].load() for _ in range(2))
        assert pinned and np.array_equal(first.crops, second.crops)
        assert (first.crops != plain.crops).any((1, 2)).all()


def evaluate(tmp_path, *args):
    assert main(["evaluate", *map(str, args), "-b", "fer2013", "--name", "m", "-o", str(tmp_path)]) == 0
    return json.loads((tmp_path / "m@fer2013.json").read_bytes())


@pytest.mark.parametrize("answer", ["'happy'", "{'Happiness': 70, 'sad': 30}", "np.float32([-1, 2])", "np.int64(1)"])
def test_evaluating_a_callable(made_up_fer2013, tmp_path, answer):
    made_up_fer2013()
    (tmp_path / "mine.py").write_text(
        f"import numpy as np\ndef f(crops):\n print('noise')\n return [{answer} for _ in crops]"
    )
    result = evaluate(tmp_path, f"{tmp_path / 'mine.py'}:f", "--labels", "sad,happy", "--no-timing")
    assert [row[3] for row in result["metrics"]["confusion"]] == np.bincount(np.arange(3589) % 7).tolist()


def test_an_onnx_file_scores_as_its_checkpoint_and_its_csv_as_both(made_up_fer2013, tmp_path, capsys):
    made_up_fer2013()
    main(["export", "gap_svm.fer2013", "-o", str(tmp_path / "m.onnx")])
    direct = evaluate(tmp_path, "gap_svm.fer2013", "--no-timing")
    exported = evaluate(tmp_path, tmp_path / "m.onnx")
    assert exported["metrics"]["correct"] == direct["metrics"]["correct"]
    assert exported["entry"]["runtime"]["reference_ms"] > 0

    assert main(["submit", str(tmp_path / "m@fer2013.csv"), "-b", "fer2013", "--name", "mine"]) == 0
    capsys.readouterr()
    main(["leaderboard", "--format", "json"])
    (row,) = (row for row in json.loads(capsys.readouterr().out) if row["name"] == "mine")
    assert (row["tier"], row["benchmark"], row["accuracy"]) == ("scored", "fer2013", direct["metrics"]["accuracy"])


def test_a_foreign_onnx_file(tmp_path):
    from onnx import parser, save

    from fer_models.errors import InputError
    from leaderboard.contenders import open_contender

    # One 20×20 RGB picture at a time, channels last; the logits are its mean and minus its mean.
    text = """<ir_version: 8, opset_import: ["": 13]> g (float[1,20,20,3] x) => (float[1,1,1,2] y) {
        m = ReduceMean(x)  n = Neg(m)  y = Concat<axis=3>(m, n) }"""
    save(parser.parse_model(text), tmp_path / "f.onnx")
    with pytest.raises(InputError, match="--pixels"), open_contender(str(tmp_path / "f.onnx")):
        pass
    with open_contender(str(tmp_path / "f.onnx"), ["happy", "sad"], "signed") as contender:
        values = contender.predict(np.uint8([np.full((48, 48), 255), np.zeros((48, 48))])).values
    assert values[:, ALL.index("happy")] == pytest.approx([1 / (1 + np.exp(-2)), 1 / (1 + np.exp(2))])


def test_every_checkpoint_has_current_results_on_every_benchmark():
    reproduced = {(r.entry.name, r.benchmark): r for r in shipped_results() if r.tier == "reproduced"}
    for name in [*list_models(), "fer"]:
        for benchmark in BENCHMARKS.values():
            result = reproduced[name, benchmark.name]
            confusion = np.array(result.metrics.confusion)
            assert result.data_sha256 == benchmark.sha256 and result.entry.runtime.ratio
            assert result.accuracy == pytest.approx(100 * confusion.trace() / confusion.sum(), abs=0.006)
            assert tuple(result.metrics.recall) == result.metrics.labels == benchmark.labels
            assert np.mean([*result.metrics.recall.values()]) == pytest.approx(result.metrics.mean_recall, abs=0.011)
            if name != "fer":
                config, metrics = open_checkpoint(name).config, result.metrics
                assert (result.entry.note, result.entry.damage) == (config.provenance, config.card.damage)
                scores = Scores(metrics.faces, metrics.accuracy, metrics.mean_recall, metrics.recall)
                assert config.scores[benchmark.name] == scores
    assert all(result.entry.link for result in shipped_results() if result.tier == "reported")


def test_pareto_front():
    points = {"fast": (1, 60), "beaten": (2, 55), "good": (3, 70), "tied": (4, 70), "untimed": (None, 99)}
    rows = [{"name": name, "runtime_ratio": x, "accuracy": y} for name, (x, y) in points.items()]
    assert [row["name"] for row in board.pareto_front(rows)] == ["fast", "good"]
