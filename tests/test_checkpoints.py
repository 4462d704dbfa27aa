"""The shipped zoo, and loading."""

import json
import pickle
import shutil
from functools import cache

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from safetensors.numpy import load_file, save_file

from fer_models import Recognizer, list_models, load_model
from fer_models.checkpoints.files import SHIPPED, open_checkpoint
from fer_models.checkpoints.runtime import standalone
from fer_models.checkpoints.spec import as_input
from fer_models.data import fer2013
from fer_models.errors import CheckpointError, InputError
from fer_zoo.cli import main
from scripts.heat_map_check import drops
from tests.material import DATA, EXAMPLES, NAMES

PICTURES = {
    "distilled.ferplus": ([], []),
    "distilled.fer2013": ([], []),
    "onpp_cnn.fer2013": (["Lighting corrected", "ONPP reconstruction"], []),
    "gap_svm.fer2013": ([], ["SVM margin"]),
    "cycle_neutral.fer2013": (["Neutralised", *(f"Generator: {name}" for name in NAMES[:6])], ["Neutrality"]),
    "dmtl.fer2013": ([], ["Coarse branch", "Fine branch"]),
    "fusion_resnet.fer2013": (["LBP", "WLD", "Fused", *(f"Attention, stage {n}" for n in range(1, 5))], []),
}
every_model = pytest.mark.parametrize("name", PICTURES)
loaded = cache(Recognizer)


def test_the_zoo_is_whole_and_small():
    assert [name for name in list_models() if not open_checkpoint(name).config.backbone] == list(PICTURES)
    sizes = {name: sum(path.stat().st_size for path in (SHIPPED / name).iterdir()) for name in list_models()}
    assert sum(sizes.pop(name) for name in PICTURES) < 70e6 and sum(sizes.values()) < 5e6  # the rest are adapters
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 80e6


@every_model
def test_onnx_agrees_with_the_module(name, crops, tmp_path):
    images = np.float32(np.concatenate([crops, np.zeros_like(crops[:1])])[:, None]) / 255
    with torch.no_grad():
        wanted = load_model(name)(torch.tensor(images)).softmax(1).numpy()
    if not name.startswith("distilled"):  # those run in 8 bits, which the next test is about
        np.testing.assert_allclose(loaded(name).predict_crops(images), wanted, atol=2e-4)
    assert np.allclose(loaded(name).predict_crops(images[:1]), loaded(name).predict_crops(images)[:1], atol=1e-5)

    assert main(["export", name, "-o", str(tmp_path / "model.onnx")]) == 0
    onnx.checker.check_model(tmp_path / "model.onnx")
    alone = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    np.testing.assert_allclose(alone.run(None, {"crops": images})[0], wanted, atol=2e-4)
    if name.startswith("distilled") or not cv2.__version__.startswith("4."):
        network = cv2.dnn.readNetFromONNX(str(tmp_path / "model.onnx"))
        for count in (1, len(images)):
            network.setInput(images[:count])
            np.testing.assert_allclose(network.forward(), wanted[:count], atol=2e-4)


@pytest.mark.parametrize("name", [name for name in PICTURES if name.startswith("distilled")])
def test_8_bits_change_an_answer_less_than_saving_the_face_as_a_fine_jpeg_does(name, crops):
    """On blends of the two faces, which pass through every degree of doubt."""
    shares = np.linspace(0, 1, 40)[:, None, None]
    faces = np.concatenate([shares * crops[a] + (1 - shares) * crops[b] for a, b in ((0, 1), (2, 3), (0, 3))])
    faces = faces.astype(np.uint8)
    session = onnxruntime.InferenceSession(standalone(open_checkpoint(name)))
    saved = np.array([cv2.imdecode(cv2.imencode(".jpg", face, [cv2.IMWRITE_JPEG_QUALITY, 95])[1], 0) for face in faces])
    exact, from_jpeg = (session.run(None, {"crops": as_input(batch)})[0] for batch in (faces, saved))
    ours, jpegs = (np.abs(rows - exact).max(1) for rows in (loaded(name).predict_crops(faces), from_jpeg))
    assert ours.max() < jpegs.max() and ours.mean() < min(jpegs.mean(), 0.005)  # half of a percent that is shown


def test_exporting_replaces_an_earlier_export_but_no_picture(tmp_path, capsys):
    photo = shutil.copy(EXAMPLES / "both.jpg", tmp_path / "keep.jpg")
    assert main(["export", "gap_svm.fer2013", "-o", str(photo)]) == 1 and "--overwrite" in capsys.readouterr().err
    assert photo.read_bytes() == (EXAMPLES / "both.jpg").read_bytes()
    assert [main(["export", "gap_svm.fer2013", "-o", str(tmp_path / "m.onnx")]) for _ in range(2)] == [0, 0]


@every_model
def test_every_model_sees_the_smile_and_shows_why(name, smile):
    recognizer = loaded(name)
    (face,) = recognizer.predict(smile)
    why = recognizer.explain(face)
    assert recognizer.labels[:7] == NAMES
    assert face.label == why.label == "happy"
    assert (list(why.pictures), list(why.readings)) == (["Crop", *PICTURES[name][0]], PICTURES[name][1])
    assert not np.allclose(why.heat_map, recognizer.explain(face, "sad").heat_map)
    mouth = why.heat_map[31:41, 14:34]
    assert mouth.max() > 0.8 and mouth.mean() > 2 * why.heat_map[:24].mean()

    rows, columns = np.nonzero((why.overlay(smile) != smile).any(2))
    x, y, w, h = face.box
    assert x - w / 3 < columns.min() < columns.max() < x + 4 * w / 3
    assert y - h / 3 < rows.min() < rows.max() < y + 4 * h / 3


@pytest.fixture(scope="module")
def validation_faces():
    if not (DATA / "fer2013.csv.bz2").exists():
        pytest.skip("needs FER2013: the claim holds on average, not for every face")
    return fer2013.read(DATA / "fer2013.csv.bz2").split("validation").crops[:80]


@every_model
def test_hiding_the_hottest_fifth_hurts_more_than_hiding_a_random_fifth(name, validation_faces):
    hottest, chance = drops(loaded(name), validation_faces).mean(0)
    assert hottest > chance


def test_the_cyclegan_closes_the_smile_and_keeps_the_rest(recognizer, smile):
    (face,) = recognizer.predict(smile)
    why = loaded("cycle_neutral.fer2013").explain(face)
    after = why.pictures["Neutralised"]
    assert why.readings["Neutrality"]["input"] < 0 < why.readings["Neutrality"]["happy"]
    # Another model must see the change too, though the eyes still smile.
    assert recognizer.predict_cropped(after).probabilities["happy"] < face.probabilities["happy"] - 0.25
    change = cv2.absdiff(after, face.crop)
    assert change[30:42, 14:34].mean() > 4 * change[:24].mean()


def test_explaining_an_unknown_class(recognizer, crops):
    with pytest.raises(InputError, match="bored"):
        recognizer.explain(recognizer.predict_cropped(crops[0]), "bored")


def edit_weights(change):
    def edit(folder):
        tensors = load_file(folder / "model.safetensors")
        change(tensors)
        save_file(tensors, folder / "model.safetensors")

    return edit


def edit_config(**fields):
    return lambda f: (f / "config.json").write_text(json.dumps(json.loads((f / "config.json").read_bytes()) | fields))


@pytest.mark.parametrize("load", [Recognizer, load_model])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_weights(lambda t: t.pop("svm.gamma")), "missing: svm.gamma"),
        (edit_weights(lambda t: t.update(stray=np.zeros(1))), "unexpected: stray"),
        (edit_weights(lambda t: t.update(temperature=np.ones(2))), "wrong shape: temperature"),
        (edit_weights(lambda t: t.update(temperature=np.array([np.nan]))), "not finite"),
        (lambda f: (f / "model.safetensors").write_bytes(pickle.dumps({})), "can't be read"),
        (lambda f: (f / "config.json").write_text("[]"), "not a FER Zoo config"),
        (edit_config(format=3, novelty=True), "newer format"),
        (edit_config(method="os"), "needs the method"),
        (edit_config(format=1, labels=NAMES[::-1]), "order"),
        (edit_config(spec={"size": 64, "channels": 1, "alignment": {}}), "spec"),
        (edit_config(spec={"size": 10**6, "channels": 1, "alignment": {}}), "size"),
        (edit_config(labels=NAMES[:3]), "3 labels|wrong shape"),
    ],
)
def test_loading_is_strict(load, damage, message, tmp_path):
    folder = shutil.copytree(SHIPPED / "gap_svm.fer2013", tmp_path / "copy")
    damage(folder)
    with pytest.raises(CheckpointError, match=message):
        load(folder)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(CheckpointError, match=r"dmtl\.fer2013"):
        Recognizer("dmlt")


def test_a_copied_folder_works_like_the_name(tmp_path):
    folder = shutil.copytree(SHIPPED / "gap_svm.fer2013", tmp_path / "copy")
    assert Recognizer(folder).predict(EXAMPLES / "both.jpg") == loaded("gap_svm.fer2013").predict(EXAMPLES / "both.jpg")
