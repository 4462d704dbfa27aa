"""The library inside a program: its arguments, other processes, and the examples in the docs."""

import base64
import io
import json
import multiprocessing
import os
import pickle
import re
import shutil
import subprocess
import sys
import weakref

import cv2
import numpy as np
import pytest
from PIL import Image

from fer_models import FerZooError, Recognizer, render
from fer_models.checkpoints import runtime
from fer_models.checkpoints.spec import Alignment, Spec
from fer_models.faces.align import cut_faces
from fer_models.faces.geometry import resample
from fer_models.labels import ALL
from fer_zoo.cli import main
from tests.material import EXAMPLES, ROOT, busts, scene

PHOTO = EXAMPLES / "eileen_collins.jpg"


def example(page, heading):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(r"```python\n(.*?)```", text[text.index(f"## {heading}") :], re.DOTALL)[1]


def test_the_worked_example(tmp_path):
    shutil.copy(PHOTO, tmp_path / "photo.jpg")
    (tmp_path / "example.py").write_text(example("python.md", "Inside an application"))
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "example.py"], cwd=tmp_path, env=environment, text=True)
    assert printed.startswith("happy happy\nhappy refused: The image is not an image")


@pytest.mark.parametrize(("zoom", "degrees"), [(0.4, 0), (1, 20), (6, -10)])
def test_the_docs_alone_reproduce_our_answers_from_an_export(recognizer, zoom, degrees, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "distilled.ferplus", "-o", "model.onnx"]) == 0
    exec(example("checkpoints.md", "Alignment"), docs := {})
    photo = Image.open(EXAMPLES / "both.jpg").rotate(degrees, Image.BICUBIC)
    rgb = np.asarray(photo.resize((round(photo.width * zoom), round(photo.height * zoom))))
    faces = recognizer.predict(rgb)
    assert len(faces) == 2
    for face, found in zip(faces, recognizer.detector.detect(rgb), strict=True):
        crop = docs["cut"](rgb, found.box, *found.landmarks[:2])
        assert np.abs(crop.astype(int) - face.crop).mean() < 0.02
        assert docs["read"](crop) == pytest.approx(face.probabilities, abs=0.01)
        from_result = docs["read"](docs["cut"](rgb, face.box, *face.landmarks[:2]))
        assert max(from_result, key=from_result.get) == face.label


def test_every_form_of_a_photo_gives_the_same_faces(recognizer, smile):
    content, wanted = PHOTO.read_bytes(), recognizer.predict(PHOTO)
    for form in (io.BytesIO(content), f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"):
        assert recognizer.predict(form) == wanted
    for form in (smile[..., ::-1], cv2.cvtColor(smile, cv2.COLOR_RGB2BGRA), smile[..., ::-1] / 255, PHOTO):
        assert recognizer.predict(form, bgr=True) == wanted


def test_choosing_faces_by_size_and_number(recognizer):
    rgb = scene((busts(150)[0], 0, 0), (busts(70)[0], 170, 50), (busts(300)[0], 300, 20))
    middling, small, large = recognizer.predict(rgb)
    assert recognizer.predict(rgb, max_faces=2) == [middling, large]
    assert recognizer.predict(rgb, min_size=min(small.box[2:])) == [middling, small, large]
    assert recognizer.predict(rgb, min_size=min(small.box[2:]) + 1, max_faces=np.int64(9)) == [middling, large]
    assert recognizer.predict(rgb, min_size=500) == []


MISTAKES = {
    "model": [lambda r, v=v: Recognizer(v) for v in (None, 3, b"x", "~nobody/x", "a\0b", "x" * 5000)],
    "threads": [lambda r, v=v: Recognizer(threads=v) for v in (0, -1, 1.5, "2", True, 2**40)],
    "device": [lambda r, v=v: Recognizer(device=v) for v in ("abacus", None, 0, "cpu:x")],
    "bgr": [lambda r: r.predict(PHOTO, bgr="no")],
    "min_size": [lambda r, v=v: r.predict(PHOTO, min_size=v) for v in (-1, "9", np.nan, (9, 9), True)],
    "max_faces": [lambda r, v=v: r.predict(PHOTO, max_faces=v) for v in (0, -1, 1.5, "1")],
    "boxes": [lambda r, v=v: r.predict(PHOTO, v) for v in (True, {"x": 1}, [[1e308] * 4], [[10**400] * 4])],
    "face": [lambda r, v=v: r.explain(v) for v in (None, PHOTO, {"label": "happy"}, [])],
    "faces": [lambda r, v=v: r.reread(v) for v in (None, [PHOTO])],
    "label": [lambda r, v=v: r.explain(r.predict_cropped(PHOTO), v) for v in (3, "", np.zeros(2))],
    "int|None|shape|empty|values": [
        lambda r, v=v: r.predict_crops(v)
        for v in (3, None, [None], np.zeros(5), np.zeros(()), np.zeros((2, 0, 0)), np.zeros((2, 9, 9, 9), "B"))
    ],
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistaken_argument_is_named(recognizer, name):
    for mistake in MISTAKES[name]:
        with pytest.raises(FerZooError, match=name):
            mistake(recognizer)


def test_a_device_that_does_not_start_is_not_replaced_by_the_cpu(monkeypatch):
    monkeypatch.setattr(runtime, "provider", lambda device: ("CUDAExecutionProvider", {}))
    if "CUDAExecutionProvider" in runtime.onnxruntime.get_available_providers():
        pytest.skip("CUDA may start here")
    with pytest.warns(UserWarning), pytest.raises(FerZooError, match="'cuda' can't be started"):
        Recognizer(device="cuda")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", sorted({"spawn", "fork"} & set(multiprocessing.get_all_start_methods())))
def test_a_recognizer_that_has_been_used_works_in_a_pool(start):
    recognizer = Recognizer(threads=2)
    (wanted,) = recognizer.predict(PHOTO)
    with multiprocessing.get_context(start).Pool(1) as pool:
        for (face,) in pool.map_async(recognizer.predict, [PHOTO] * 2, 1).get(300):
            assert face == wanted and np.array_equal(face.crop, wanted.crop)
    why = pickle.loads(pickle.dumps(recognizer.explain(face)))
    assert why.label == "happy" and list(why.pictures) == ["Crop"]
    assert pickle.loads(pickle.dumps(recognizer)) is pickle.loads(pickle.dumps(recognizer))


def test_a_face_is_plain_and_does_not_hold_on_to_its_photo(recognizer, smile):
    photo = cv2.resize(smile, None, fx=7, fy=7)
    (face,), alive = recognizer.predict(photo), weakref.ref(photo)
    photo[:] = 0
    del photo
    assert alive() is None and len(pickle.dumps(face)) < 2e6
    assert recognizer.reread([face]) == [face]
    assert list(json.loads(json.dumps(face))) == [
        "label",
        "probabilities",
        "box",
        "landmarks",
        "score",
        "pose",
        "uncertain",
    ]
    assert 0.7 < face.score <= 1 and face.person is None
    assert recognizer.predict_cropped(smile).pose is None


@pytest.mark.parametrize("spec", [Spec(224, 3), Spec(64, 1, Alignment(0.45, 0.55, 0.7))])
def test_another_spec_is_cut_from_the_photos_own_pixels(recognizer, smile, spec):
    photo = cv2.resize(smile, None, fx=2.5, fy=2.5)
    (face,) = recognizer.predict(photo)
    source = photo if spec.channels == 3 else cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    wanted = resample(source, face.portrait.transform(spec), spec.size, cv2.BORDER_REPLICATE)
    assert np.abs(cut_faces(face.portrait, spec)[0].astype(int) - wanted).mean() < 1
    x, y, w, h = face.box
    centre = face.portrait.transform(spec) @ (x + w / 2, y + h / 2, 1) / spec.size
    assert centre == pytest.approx((spec.alignment.x, spec.alignment.y), abs=0.01)


def test_crops_of_mixed_sizes_and_kinds(recognizer, crops):
    large = Image.fromarray(crops[0]).resize((300, 340)).convert("RGB")
    rows = recognizer.predict_crops(crop for crop in (large, crops[1], np.asarray(large)[::10, ::10]))
    assert [recognizer.labels[k] for k in rows.argmax(1)] == ["happy", "neutral", "happy"]


def test_white_text_can_be_read_on_every_labels_own_colour():
    labels = [*ALL[:3], "pain", "ennuyé", "困惑", *map(str, range(60))]
    colours = [render.colour(label, labels) for label in labels]
    assert len(set(colours)) == len(labels)
    levels = np.array([*colours, *map(render.colour, [*ALL, *map(str, range(999))])]) / 255
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4) @ (0.2126, 0.7152, 0.0722)
    assert (1.05 / (light + 0.05)).min() >= 4.5


def test_predicting_explaining_and_exporting_need_no_torch(tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "timm", "onnx", "onnxscript", "scipy", "sklearn"]))
from fer_models import FerZooError, Recognizer, load_model
from fer_zoo.cli import main
recognizer = Recognizer("gap_svm.fer2013", threads=1)
print(*recognizer.explain(recognizer.predict({str(PHOTO)!r})[0]).readings)
main(["export", "gap_svm.fer2013", "-o", {str(tmp_path / "m.onnx")!r}])
try:
    load_model()
except FerZooError as error:
    print(error)
"""
    readings, exported, refusal = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).splitlines()
    assert readings == b"SVM margin" and exported.startswith(b"Wrote") and b"[train]" in refusal
