"""Detection and alignment."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from fer_models import Recognizer
from fer_models.errors import DetectorError, InputError
from fer_models.faces import detect, yunet
from fer_models.faces.geometry import resample, similarity
from fer_models.faces.read import read_draft, read_image
from tests.material import EXAMPLES, YUNET, busts, encoded, scene

needs_yunet = pytest.mark.skipif(not YUNET.exists(), reason="needs the YuNet file")


def labels(faces):
    return [face.label for face in faces]


def test_faces_come_from_left_to_right(recognizer):
    assert labels(recognizer.predict(EXAMPLES / "both.jpg")) == ["happy", "neutral"]


@pytest.mark.parametrize("shape", [(480, 640, 3), (1, 1, 3), (3, 5000, 3)])
def test_no_face(recognizer, shape):
    assert recognizer.predict(np.full(shape, 128, np.uint8)) == []


@pytest.mark.parametrize("part", [np.s_[:, 192:], np.s_[:, :262], np.s_[82:], np.s_[:168]])
def test_face_cut_by_the_edge(recognizer, smile, part):
    (face,) = recognizer.predict(smile[part])
    (x, y, w, h), (height, width) = face.box, smile[part].shape[:2]
    assert face.label == "happy"
    assert 0 <= x < x + w <= width and 0 <= y < y + h <= height


@pytest.mark.parametrize("size", [(48, 56), (96, 112), (600, 700), (3200, 3750)])
def test_face_that_fills_the_frame(recognizer, smile, size):
    assert labels(recognizer.predict(cv2.resize(smile[64:176, 180:276], size, interpolation=cv2.INTER_AREA))) == [
        "happy"
    ]


def test_crowd_of_small_faces_in_twelve_megapixels(recognizer):
    bust = busts(110)[0]  # the face is about 45 pixels wide
    places = [(60 + 385 * column, 50 + 590 * row) for column in range(10) for row in range(5)]
    faces = recognizer.predict(scene(*((bust, x, y) for x, y in places), size=(4000, 3000)))
    assert labels(faces) == ["happy"] * 50


@pytest.mark.parametrize("side", [110, 900])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_large_jpeg_gives_the_faces_of_its_pixels(recognizer, side, orientation, monkeypatch):
    """It is decoded at half size, and again in full only for small faces."""
    upright = Image.fromarray(scene((busts(side)[0], 300, 2000), (busts(side)[1], 1900, 500), size=(3001, 4001)))
    exif = Image.Exif()
    exif[0x0112] = orientation
    jpeg = encoded(upright.rotate(90 * (orientation == 6), expand=True), "JPEG", quality=95, exif=exif)
    draft, wanted = read_draft(jpeg, detect.FINEST), recognizer.predict(read_image(jpeg))
    assert (draft.scale, draft.size, draft.rgb.shape) == (2, (3001, 4001), (2001, 1501, 3))
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: (opened.append(1), real(*a, **k))[1])
    faces = recognizer.predict(jpeg)
    assert labels(faces) == labels(wanted) == ["happy", "neutral"] and len(opened) == (2 if side == 110 else 1)
    for face, full in zip(faces, wanted, strict=True):
        assert face.box == pytest.approx(full.box, abs=0.03 * side)
        assert face.probabilities == pytest.approx(full.probabilities, abs=0.08)
        again = resample(np.asarray(upright.convert("L")), face.transform, 48, cv2.BORDER_REPLICATE)
        assert np.abs(again.astype(int) - face.crop).mean() < 3


def test_faces_of_twelve_pixels_are_found(recognizer):
    places = [(15 + 61 * column, 9 + 67 * row) for column in range(10) for row in range(7)]
    assert len(recognizer.predict(scene(*((busts(31)[0], x, y) for x, y in places), size=(640, 480)))) == 70


@pytest.mark.parametrize("degrees", [-30, -12, 20, 30])
def test_tilted_face_is_levelled(recognizer, smile, degrees):
    upright = recognizer.predict(smile)[0]
    (tilted,) = recognizer.predict(Image.fromarray(smile).rotate(degrees, Image.BICUBIC, center=(228, 120)))
    assert tilted.label == "happy"
    turns = [np.degrees(np.arctan2(face.transform[1, 0], face.transform[0, 0])) for face in (upright, tilted)]
    assert turns[1] - turns[0] == pytest.approx(degrees, abs=2)


def test_landmarks_land_on_the_crop_convention(recognizer):
    template = [(15.1, 18.2), (32.5, 18.2), (23.4, 28.6), (16.8, 35.5), (30.9, 35.7)]
    for face in recognizer.predict(EXAMPLES / "both.jpg"):
        placed = np.column_stack([face.landmarks, np.ones(5)]) @ face.transform.T
        assert np.abs(placed - template).max() < 3.5


@pytest.mark.parametrize("boxes", [[[181, 62, 94, 114]], np.array([[170, 65, 115, 115]]), (175.5, 70, 100, 100)])
def test_supplied_boxes(recognizer, smile, boxes):
    (face,) = recognizer.predict(smile, boxes=boxes)
    assert face.probabilities == pytest.approx(recognizer.predict(smile)[0].probabilities, abs=0.03)
    assert face.box == pytest.approx(np.ravel(boxes), abs=1)


def test_a_box_is_classified_even_where_no_face_is_seen(recognizer, smile):
    assert recognizer.predict(smile, boxes=[]) == []
    assert recognizer.predict(smile, boxes=[[400, 400, 60, 60]])[0].landmarks == []


@pytest.mark.parametrize("boxes", [[[1, 2, 3]], [[900, 900, 50, 50]], [[0.3, 0.1, 0.2, 0.2]], [[9, 9, -5, 5]], "face"])
def test_bad_boxes(recognizer, smile, boxes):
    with pytest.raises(InputError, match="x, y, w, h"):
        recognizer.predict(smile, boxes=boxes)


def test_threads_share_a_recognizer(recognizer, smile):
    photos = [smile[: 260 + 31 * n, : 300 + 27 * n] for n in range(6)]
    alone = [recognizer.predict(photo) for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(recognizer.predict, photos * 4)) == alone * 4


def test_ready_cut_faces_in_any_form(recognizer, crops):
    wanted = recognizer.predict_crops(crops)
    assert wanted.shape == (5, 8)
    doubled = crops.repeat(2, 1).repeat(2, 2)
    for form in (crops / 255, list(crops), crops[:, None], doubled, np.stack([crops] * 3, axis=-1)):
        assert np.array_equal(recognizer.predict_crops(form), wanted)
    assert recognizer.predict_crops(crops[0]).shape == (1, 8)
    assert recognizer.predict_crops(crops[:0]).shape == (0, 8)


@needs_yunet
def test_our_decoding_matches_opencvs(smile, monkeypatch):
    monkeypatch.setenv("FER_ZOO_DETECTOR", str(YUNET))
    bgr = np.ascontiguousarray(smile[:384, :, ::-1])
    theirs = cv2.FaceDetectorYN.create(str(YUNET), "", (512, 384), 0.5, 0.3).detect(bgr)[1][0]
    assert max(yunet.YuNet(1)._cells(smile[:384], 0.5), key=lambda row: row[14]) == pytest.approx(theirs, abs=0.05)


def test_the_cells_vote_is_steadier_than_the_surest_cell(smile):
    network, views = yunet.YuNet(1), [smile[n : n + 256, 100 + n : 356 + n] for n in range(16)]
    voted = np.array([network(view)[0][:4] for view in views])
    surest = np.array([max(network._cells(view, 0.5), key=lambda row: row[14])[:4] for view in views])
    moved = np.arange(16)[:, None] * [1, 1, 0, 0]
    assert (voted + moved).std(0).sum() < 0.85 * (surest + moved).std(0).sum()
    assert voted.mean(0) == pytest.approx(surest.mean(0), abs=2)


def test_a_hub_that_hangs_is_given_up_on(hub_cache, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(yunet, "PATIENCE", 0.1)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *a, **k: released.wait(60))
    with pytest.raises(DetectorError, match=r"did not answer.*FER_ZOO_DETECTOR"):
        yunet.locate()
    released.set()


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """Where the Hub's client would keep the detector."""
    monkeypatch.delenv("FER_ZOO_DETECTOR", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--opencv--face_detection_yunet" / "snapshots" / yunet.REVISION
    folder.mkdir(parents=True)
    return folder / yunet.FILE


@needs_yunet
@pytest.mark.parametrize("failed_before", [False, True])
def test_offline_the_detector_comes_from_the_hubs_cache(hub_cache, failed_before):
    if failed_before:
        with suppress(DetectorError):
            yunet.locate()
    hub_cache.write_bytes(YUNET.read_bytes())
    assert yunet.locate() == hub_cache
    hub_cache.unlink()
    assert yunet.locate().read_bytes() == YUNET.read_bytes()


@pytest.mark.parametrize("cause", ["HF_HUB_OFFLINE is set", "wrong hash", "No space left", "Unforeseen"])
def test_with_no_detector_the_error_gives_the_cause_and_the_remedy(hub_cache, monkeypatch, cause):
    if cause == "wrong hash":
        hub_cache.write_bytes(b"something else")
    elif fault := {"No space left": OSError(28, cause), "Unforeseen": KeyError(cause)}.get(cause):
        monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=fault))
    with pytest.raises(DetectorError, match=f"{cause}.*FER_ZOO_DETECTOR"):
        yunet.locate()


def test_ready_cut_faces_need_no_detector(monkeypatch, crops):
    monkeypatch.setenv("FER_ZOO_DETECTOR", "missing.onnx")
    recognizer = Recognizer(threads=3)
    assert recognizer.predict_cropped(crops[0]).label == "happy"
    with pytest.raises(DetectorError, match=r"missing\.onnx"):
        recognizer.predict(crops[0])


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.floats(0.1, 2), st.floats(-3, 3), st.floats(-4, 4), st.floats(-4, 4))
def test_resampling_puts_a_spot_where_the_transform_says(scale, tilt, dx, dy):
    y, x = np.mgrid[:400, :400] + 0.5
    spot = np.exp(-((x - 200 - dx) ** 2 + (y - 200 - dy) ** 2) * scale**2 / 8).astype(np.float32)
    transform = similarity((200, 200), (24, 24), scale, tilt)
    view = resample(spot, transform, 48, cv2.BORDER_CONSTANT)
    centre = (np.mgrid[:48, :48][::-1] + 0.5).reshape(2, -1) @ view.ravel() / view.sum()
    assert centre == pytest.approx(transform @ (200 + dx, 200 + dy, 1), abs=0.08)


def test_shrinking_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (600, 300))
    assert resample(stripes, similarity((300, 300), (24, 24), 0.11), 48, cv2.BORDER_REPLICATE).std() < 12
