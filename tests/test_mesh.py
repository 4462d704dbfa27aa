"""The mesh: its points and pose, faces at any roll, things that are not faces, and its training."""

import json

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from fer_models.checkpoints.runtime import session
from fer_models.checkpoints.spec import as_input
from fer_models.data.dataset import Dataset, Split
from fer_models.faces import mesh, points
from fer_models.faces.detect import Detector
from fer_models.faces.detection import Detection
from fer_models.faces.geometry import turned
from fer_models.faces.read import read_image
from fer_models.faces.yunet import YuNet
from fer_models.labels import ALL
from fer_models.stream import Stream
from fer_models.training.mesh import file
from fer_zoo.cli import main
from tests.material import EXAMPLES, busts, scene

BOTH = read_image(EXAMPLES / "both.jpg")


def moved(places, transform):
    return places @ transform[:, :2].T + transform[:, 2]


def error(found, wanted):
    """In shares of the distance between the outer eye corners."""
    apart = np.linalg.norm(wanted[points.LEFT_EYE[0]] - wanted[points.RIGHT_EYE[0]])
    return np.linalg.norm(found - wanted, axis=1).mean() / apart


def test_every_face_has_a_score_a_pose_and_a_mesh(recognizer):
    smiling, resting = faces = recognizer.predict(BOTH)
    for face in faces:
        (x, y, w, h), outline = face.box, face.mesh[points.OUTLINE].astype(np.float32)
        assert face.score > 0.99 and np.abs(face.pose).max() < 25 and not face.uncertain
        assert face.mesh.shape == (128, 2) and (np.abs(face.mesh - (x + w / 2, y + h / 2)) < (0.6 * w, 0.6 * h)).all()
        assert all(cv2.pointPolygonTest(outline, point, False) > 0 for point in face.landmarks)
        assert json.loads(json.dumps(face))["score"] == face.score
    gap = [cv2.contourArea(f.mesh[points.INNER_LIPS].astype(np.float32)) / np.prod(f.box[2:]) for f in faces]
    assert gap[0] > 3 * gap[1] and (smiling.label, resting.label) == ("happy", "neutral")
    assert recognizer.predict_cropped(smiling.crop).mesh is None


def test_a_mirror_image_and_an_enlargement_have_the_same_mesh(recognizer, smile):
    (face,), (mirrored,) = recognizer.predict(smile), recognizer.predict(smile[:, ::-1])
    assert error(mirrored.mesh[points.MIRRORED] * (-1, 1) + (smile.shape[1], 0), face.mesh) < 0.03
    assert mirrored.pose == pytest.approx(np.multiply(face.pose, (-1, 1, -1)), abs=3)
    assert error(recognizer.predict(cv2.resize(smile, None, fx=7, fy=7))[0].mesh / 7, face.mesh) < 0.03


@pytest.mark.parametrize("turn", [(30, 0, 0), (0, -20, 0), (0, 0, 40), (-25, 0, 100)])
def test_the_pose_follows_a_turning_head(recognizer, smile, turn):
    def turn_by(head, angles, order):
        for angle, axis in list(zip(np.radians(angles), ([0, -1, 0], [-1, 0, 0], [0, 0, 1]), strict=True))[::order]:
            head = head @ cv2.Rodrigues(order * angle * np.array(axis, float))[0].T  # y down, z away
        return head

    head = recognizer.predict(smile)[0].portrait.mesh
    frontal = turn_by(head, points.pose(head), -1)
    assert points.pose(turn_by(frontal, turn, 1)) == pytest.approx(turn, abs=3)


@pytest.mark.parametrize("degrees", [45, 90, 135, 180, 250, 270, 315])
def test_faces_are_found_at_any_roll(recognizer, degrees):
    view, transform = turned(BOTH, degrees)
    found = {face.label: face for face in recognizer.predict(view)}
    assert sorted(found) == ["happy", "neutral"]
    for upright in recognizer.predict(BOTH):
        face = found[upright.label]
        assert error(face.mesh, moved(upright.mesh, transform)) < 0.03
        assert (face.pose[2] - upright.pose[2] + degrees + 180) % 360 == pytest.approx(180, abs=3)
        x, y, w, h = face.box
        assert (np.abs(face.mesh - (x + w / 2, y + h / 2)) < (0.62 * w, 0.62 * h)).all()
        if degrees % 180 == 90:
            assert (h, w) == pytest.approx(upright.box[2:], rel=0.05)


def test_an_upright_photo_is_searched_once_and_an_empty_one_four_ways(recognizer, monkeypatch):
    real, turns = recognizer.detector.candidates, []
    monkeypatch.setattr(recognizer.detector, "candidates", lambda *a, **k: (turns.append(k["turn"]), real(*a, **k))[1])
    assert len(recognizer.predict(BOTH)) == 2 and turns == [0]
    assert recognizer.predict(scene()) == [] and turns == [0, 0, 90, 270, 180]


def test_a_stream_follows_a_face_all_the_way_round_without_yunet_between_searches(recognizer, monkeypatch):
    real, passes = YuNet.__call__, []
    monkeypatch.setattr(YuNet, "__call__", lambda *args: (passes.append(index), real(*args))[1])
    photo, stream = Image.fromarray(scene((busts(200)[0], 140, 160), size=(480, 480))), Stream(recognizer)
    for index in range(90):
        faces = stream.update(photo.rotate(4 * index, Image.BILINEAR), index / 30).faces
        assert [(face.person, face.label) for face in faces] == [(1, "happy")], index
    assert len(set(passes)) < 20


def test_a_camera_on_its_side_finds_someone_who_comes_in_later(recognizer):
    stream, frames = Stream(recognizer), [scene()] * 5 + [scene((busts(200)[0], 200, 100))] * 40
    seen = [len(stream.update(np.rot90(rgb), index / 30).faces) for index, rgb in enumerate(frames)]
    assert seen[:5] == [0] * 5 and seen[-10:] == [1] * 10


@pytest.mark.parametrize("corner", [(150, 300), (330, 380), (400, 60), (20, 200)])  # suit, helmet, shuttle, flag
def test_what_yunet_is_sure_of_is_dropped_if_it_is_no_face(recognizer, smile, monkeypatch, corner):
    monkeypatch.setattr(Detector, "_look", lambda *_: [Detection(np.array([*corner, 80.0, 100.0]), score=0.9)])
    assert recognizer.predict(smile) == []


@pytest.mark.parametrize(("pose", "uncertain"), [((20, -15, 170), False), ((-55, 0, 0), True), ((0, 45, 0), True)])
def test_a_face_turned_far_away_is_uncertain(recognizer, smile, monkeypatch, pose, uncertain):
    monkeypatch.setattr(points, "pose", lambda _: pose)
    assert recognizer.predict(smile)[0].uncertain is uncertain
    assert Stream(recognizer).update(smile, 0).faces[0].uncertain is uncertain
    assert recognizer.analyse(smile)["uncertain"].tolist() == [uncertain]


def test_the_shipped_network_is_small():
    assert mesh.FILE.stat().st_size < 2e6


def test_training_writes_a_network_that_the_detector_runs(recognizer, smile, tmp_path, monkeypatch, capsys):
    (face,), votes = recognizer.predict(smile), np.full((9, 8), 1)
    labelled = np.zeros((2, 468, 3))
    labelled[:, points.IN_MEDIAPIPE] = face.portrait.mesh / len(smile)
    labelled[0, points.IN_MEDIAPIPE, :2] = moved(face.mesh, face.transform) / 48
    columns = {"fer": [face.crop] * 12, "fer_meshes": [labelled[0]] * 11 + [np.nan * labelled[0]]}
    columns |= {"fer_training": np.arange(12) > 2, "london": [smile] * 3, "london_meshes": [labelled[1]] * 3}
    np.savez(labels := tmp_path / "meshes.npz", london_people=[1, 2, 3], **columns)
    ferplus = Dataset("ferplus", ALL, {"train": Split(np.stack([face.crop] * 9), np.zeros(9, int), {"votes": votes})})
    monkeypatch.setattr("fer_models.training.mesh.faces.load_dataset", lambda _: ferplus)
    command = ["train", "mesh", "--smoke", "--runs", str(tmp_path), "--labels"]
    assert main([*command, str(labels)]) == 0 and "error on PublicTest" in capsys.readouterr().out
    monkeypatch.setattr(mesh, "FILE", tmp_path / "mesh-smoke.onnx")
    # It starts from the mean of its faces, which here are all this one.
    assert error(mesh.Mesher().fine(smile, face.portrait.mesh)[:, :2], face.mesh) < 0.05
    assert main([*command, str(labels)]) != 0 and "--overwrite" in capsys.readouterr().err
    assert main([*command, str(EXAMPLES / "both.jpg"), "--overwrite"]) != 0
    assert "label_meshes.py" in capsys.readouterr().err
    assert main([*command, str(labels), "--overwrite", "--start", str(labels)]) != 0
    assert "train mesh` wrote" in capsys.readouterr().err
    assert main([*command, str(labels), "--overwrite", "--start", str(mesh.FILE)]) == 0
    assert len(file.restore(mesh.FILE, torch.rand(2, 1, 64, 64))[1]) == 2


def test_a_restored_network_answers_as_its_file_does_and_goes_on_doing_so_in_training(smile):
    greys = [cv2.cvtColor(smile[edge:-edge, edge:-edge], cv2.COLOR_RGB2GRAY) for edge in range(2, 66, 2)]
    windows = as_input(np.stack([cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA) for grey in greys]))
    network = file.restore(mesh.FILE, torch.tensor(windows))[0]
    wanted = session(mesh.FILE.read_bytes(), threads=1).run(None, {"window": windows[-1:]})[2][0]
    for training, tolerance in ((False, 1e-4), (True, 0.02)):
        assert np.abs(network.train(training)(torch.tensor(windows))[2][-1].detach().numpy() - wanted).max() < tolerance
