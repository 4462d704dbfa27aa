"""`evaluate`, `compare`, `data export` and `submit`, from folders of pictures to the board."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.stats import binomtest

from fer_models.checkpoints.files import DEFAULT_MODEL, open_checkpoint
from fer_models.checkpoints.spec import Spec
from fer_models.data import registry
from fer_models.faces.align import cut_faces
from fer_models.labels import ALL
from fer_zoo.cli import main
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.store import Store
from tests.material import EXAMPLES, ROOT, busts, class_folders
from tests.test_data import put

RAFDB = ("surprise", "fear", "disgust", "happy", "sad", "angry", "neutral")  # the owners' order
JAFFE = dict(zip(BENCHMARKS["jaffe"].labels, ("AN", "DI", "FE", "HA", "SA", "SU", "NE"), strict=True))
# It reads a class from the blue of a crop's middle, which a grey crop has lost, and is always wrong about fear.
READER = """
from fer_models.labels import ALL
def predict(crops):
    assert crops.shape[1:] == (100, 100, 3)
    return [ALL[round(blue / 30)].replace("fear", "sad") for blue in crops[:, 45:55, 45:55, 2].mean((1, 2))]
"""
READING = ("reader.py:predict", "--size", 100, "--colour", "--no-timing")


def run(capsys, *arguments, status=0):
    capsys.readouterr()
    assert main(list(map(str, arguments))) == status
    out, err = capsys.readouterr()
    return json.loads(out) if "json" in arguments else err if status else out


def made_up(root, name, ending):
    """Two pictures of each class under the dataset's own names. JAFFE's are photos, in which a face must be found."""
    for number, label in enumerate(BENCHMARKS[name].labels * 2):
        picture = busts(256)[0].copy() if name == "jaffe" else np.full((100, 100, 3), 128, np.uint8)
        picture[..., 2] = 30 * ALL.index(label)
        if name == "rafdb":
            path = f"test/{RAFDB.index(label) + 1}/test_{number:04}_aligned"
        else:
            path = f"KA.{JAFFE[label]}1.{number:02}" if name == "jaffe" else f"CK+48/{label}/S{number:03}_001_00000009"
        put(root / f"{path}.{ending}", picture)
    return root


@pytest.fixture
def pinned(tmp_path, monkeypatch):
    """A function that pins a benchmark to a made-up folder of PNG files, and adds that."""

    def pin(name):
        test = registry.KNOWN[name].read(made_up(tmp_path / name, name, "png")).split("test")
        known = replace(registry.KNOWN[name], counts={}, digests={"test": test.digest()}, listing=test.listing())
        monkeypatch.setitem(registry.KNOWN, name, known)
        monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], ids=len(test)))
        return registry.add_dataset(name, tmp_path / name)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "reader.py").write_text(READER)
    return pin


def test_from_folders_to_the_ranking_on_unseen_data(pinned, capsys):
    for name in board.UNSEEN:
        pinned(name)
    for summary in run(capsys, "evaluate", *READING, "--format", "json"):
        recall = dict.fromkeys(BENCHMARKS[summary["benchmark"]].labels, 100) | {"fear": 0}
        assert (summary["n"], summary["accuracy"], summary["recall"]) == (14, 85.71, recall)
    for name in board.UNSEEN:
        run(capsys, "submit", f"results/reader@{name}.json")
        run(capsys, "submit", f"results/reader@{name}.csv", "-b", name, "--name", "seen", "--training-data", "RAF-DB")
    run(capsys, "submit", "results/reader@jaffe.json", "--name", "partial")
    rows = [row for row in run(capsys, "leaderboard", "-b", "unseen", "--format", "json") if row["tier"] == "scored"]
    assert [(row["name"], row["rank"], row["accuracy"], list(row["datasets"])) for row in rows] == [
        ("reader", 1, 85.71, ["rafdb", "ckplus", "jaffe"]),
        ("seen", None, 85.71, ["ckplus", "jaffe"]),
        ("partial", None, 85.71, ["jaffe"]),
    ]
    assert "accuracy_jaffe" in run(capsys, "leaderboard", "-b", "unseen", "--format", "csv")


@pytest.mark.parametrize("name", board.UNSEEN)
def test_the_pin_is_on_names_and_labels(pinned, name, tmp_path, home, capsys):
    pinned(name)
    shutil.rmtree(home / "datasets")
    digest = registry.add_dataset(name, made_up(tmp_path / "owners", name, "tiff")).whole().digest()
    assert "the leaderboard's faces, in other files" in run(capsys, "data", "list")
    run(capsys, "evaluate", *READING)
    result = json.loads((tmp_path / f"results/reader@{name}.json").read_bytes())
    assert result["data_sha256"] == digest != BENCHMARKS[name].sha256
    assert BENCHMARKS[name].has_key()

    shutil.rmtree(home / "datasets")
    last = max((tmp_path / "owners").rglob("*.tiff"), key=lambda path: path.name)
    last.rename(last.with_stem(last.stem.replace("1", "2")))
    registry.add_dataset(name, tmp_path / "owners")
    assert "not the board's copy" in run(capsys, "evaluate", *READING)
    assert not BENCHMARKS[name].has_key()


def test_a_result_files_own_scores_are_not_believed(pinned, tmp_path, capsys):
    pinned("rafdb")
    run(capsys, "evaluate", *READING, "--parameters", 7, "--link", "https://example.org")
    file = tmp_path / "results/reader@rafdb.json"
    file.write_text(file.read_text().replace("85.71", "99.0"))
    assert "is for rafdb, but it was sent to jaffe" in run(capsys, "submit", file, "-b", "jaffe", status=1)
    assert "scores 85.71%" in run(capsys, "submit", file)
    [row] = (row for row in board.table(Store(), "rafdb") if row["tier"] == "scored")
    assert (row["name"], row["parameters"], row["link"]) == ("reader", 7, "https://example.org")
    file.write_text(file.read_text().replace("https://", "javascript:"))
    assert "web address" in run(capsys, "submit", file, "--name", "other", status=1)


def test_export_writes_source_pixels_by_id(pinned, tmp_path, capsys):
    faces = pinned("rafdb").split("test")
    run(capsys, "data", "export", "rafdb", "out")
    assert len(list((tmp_path / "out").iterdir())) == 14
    assert all(np.array_equal(Image.open(f"out/{id_}.png"), face.pixels) for id_, face in enumerate(faces.crops))
    assert "--overwrite" in run(capsys, "data", "export", "rafdb", "out", status=1)

    faces = pinned("jaffe").split("test").at(Spec())
    run(capsys, "data", "export", "jaffe", "out", "--overwrite")
    assert Image.open("out/3.png").width > 100
    assert np.abs(cut_faces("out/3.png", Spec())[0].astype(int) - faces.crops[3]).mean() < 3


def test_scores_go_into_a_checkpoint_and_its_damage_onto_the_board(made_up_fer2013, tmp_path, capsys):
    made_up_fer2013()
    folder = shutil.copytree(open_checkpoint("gap_svm.fer2013").folder, tmp_path / "mine")
    config = open_checkpoint(folder).config
    (folder / "config.json").write_text(replace(config, card=replace(config.card, damage=("blur",))).to_json())
    options = "-b", "fer2013-blur", "--name", "m", "-o", tmp_path, "--no-timing", "--format", "json"
    [summary] = run(capsys, "evaluate", folder, "--save-scores", *options)
    scores = open_checkpoint(folder).config.scores["fer2013-blur"]
    assert (scores.n, scores.accuracy, scores.recall) == (3589, summary["accuracy"], summary["recall"])
    run(capsys, "submit", tmp_path / "m@fer2013-blur.json")
    assert "m *" in run(capsys, "leaderboard", "-b", "fer2013-blur")


@pytest.fixture
def study(recognizer, tmp_path, monkeypatch):
    """Eight smiles filed as happy, and four as sad."""
    smile = cut_faces(recognizer.predict(EXAMPLES / "eileen_collins.jpg")[0].portrait, Spec(96, 3))[0][..., ::-1]
    monkeypatch.chdir(tmp_path)
    class_folders(tmp_path / "study", {"Happiness": smile}, 8)
    return class_folders(tmp_path / "study", {"sad": smile}, 4)


def test_evaluating_on_ones_own_folders(study, tmp_path, capsys):
    summary = run(capsys, "evaluate", DEFAULT_MODEL, "--data", study, "--format", "json")
    assert (summary["n"], summary["accuracy"], summary["mean_recall"]) == (12, 66.67, 50)
    assert summary["recall"] == {"happy": 100, "sad": 0}
    assert "happy 8 100.0 8 0 sad 4 0.0 4 0" in " ".join(
        run(capsys, "evaluate", DEFAULT_MODEL, "--data", study).split()
    )
    assert not (tmp_path / "results").exists()

    shutil.rmtree(study / "Happiness")  # with one class left, the model may still give any answer
    assert run(capsys, "evaluate", DEFAULT_MODEL, "--data", study, "--format", "json")["accuracy"] == 0
    (study / "sad").rename(study / "pain")
    assert "has none of study's classes (pain)" in run(capsys, "evaluate", DEFAULT_MODEL, "--data", study, status=1)


def test_only_the_test_split_is_read(study, capsys):
    (study / "test").mkdir()
    (study / "sad").rename(study / "test/sad")
    (study / "Happiness/torn.jpg").write_bytes(b"\xff\xd8")
    summary = run(capsys, "evaluate", DEFAULT_MODEL, "--data", study, "--format", "json")
    assert (summary["split"], summary["n"], summary["unreadable"]) == ("test", 4, 0)


def test_a_model_of_other_classes(study, made_up_fer2013, tmp_path, capsys):
    (study / "sad").rename(study / "In pain")
    (tmp_path / "own.py").write_text("def predict(crops): return [{'in pain': 0.9, 'bored': 0.1}] * len(crops)")
    summary = run(capsys, "evaluate", "own.py:predict", "--data", study, "--format", "json")
    assert summary["recall"] == {"happy": 0, "In pain": 100}
    made_up_fer2013()
    assert "--data" in run(capsys, "evaluate", "own.py:predict", "-b", "fer2013", status=1)


def test_comparing_models_and_results(study, tmp_path, capsys):
    (tmp_path / "gloomy.py").write_text("def predict(crops): return ['sad'] * len(crops)")
    [models] = run(capsys, "compare", DEFAULT_MODEL, "gloomy.py:predict", "--data", study, "--format", "json")
    assert (models["first"]["alone_right"], models["second"]["alone_right"], models["difference"]) == (8, 4, 33.33)
    assert (models["p"], models["better"]) == (pytest.approx(binomtest(8, 12).pvalue), None)
    assert models["interval"] == pytest.approx([-19.6, 76.8], abs=0.1)

    for model in (DEFAULT_MODEL, "gloomy.py:predict"):
        run(capsys, "evaluate", model, "--data", study, "-o", "out")
    first, second = f"out/{DEFAULT_MODEL}@own-study.json", "out/gloomy@own-study.json"
    assert run(capsys, "compare", first, second, "--format", "json") == [models]
    assert "too close to call" in run(capsys, "compare", DEFAULT_MODEL, second, "--data", study)
    (study / "sad/0.png").rename(study / "Happiness/moved.png")
    assert "different pictures" in run(capsys, "compare", DEFAULT_MODEL, second, "--data", study, status=1)


def test_a_timm_classifier(study, tmp_path, capsys):
    import timm
    import torch

    network = timm.create_model("test_resnet", num_classes=2)
    network.load_state_dict({"fc.weight": 0 * network.fc.weight, "fc.bias": torch.tensor([0.0, 1])}, strict=False)
    timm.models.save_for_hf(network, tmp_path / "net", {"label_names": ["Happy", "Sadness"]})
    summary = run(capsys, "evaluate", "timm:net", "--data", study, "--format", "json")
    assert summary["recall"] == {"happy": 0, "sad": 100}
    refusal = run(capsys, "evaluate", "timm:net", "--data", study, "--labels", "sad,happy", status=1)
    assert "--labels says sad,happy, but net itself says happy,sad" in refusal


def test_a_transformers_classifier(study, tmp_path, capsys):
    import torch
    import transformers

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.ViTConfig(image_size=32, id2label={0: "sad", 1: "joy"}, **sizes)
    network = transformers.ViTForImageClassification(config)
    network.load_state_dict({"classifier.bias": torch.tensor([0.0, 9])}, strict=False)
    for folder, saved in (("net", network), ("headless", network.vit)):
        saved.save_pretrained(tmp_path / folder)
        transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / folder)
    summary = run(capsys, "evaluate", "transformers:net", "--data", study, "--format", "json")
    assert summary["recall"] == {"happy": 100, "sad": 0}
    assert "not a trained classifier" in run(capsys, "evaluate", "transformers:headless", "--data", study, status=1)


def test_only_reproduce_and_torch_models_need_the_training_extra(study, made_up_fer2013):
    made_up_fer2013()
    code = f"""if True:
        import sys
        sys.modules |= dict.fromkeys(["torch", "timm", "transformers", "scipy", "sklearn", "pyarrow"])
        from fer_zoo.cli import main
        commands = (
            "export gap_svm.fer2013 -o m.onnx", "evaluate m.onnx -b fer2013", "leaderboard", "leaderboard --ablations",
            "compare m.onnx {DEFAULT_MODEL} --data study", "evaluate timm:resnet18 --data study", "reproduce dmtl",
        )
        print([main(command.split()) for command in commands])
    """
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert done.stdout.endswith("[0, 0, 0, 0, 0, 1, 1]\n"), done.stderr
    assert "the reference's time" in done.stdout and done.stderr.count('[train]"') == 2
