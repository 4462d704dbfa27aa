"""The neutraliser, from Python and from the command line."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms
from threadpoolctl import threadpool_info

from fer_models import FerZooError, Recognizer
from fer_models.faces import points as at
from fer_models.faces.geometry import shrink
from fer_models.faces.neutral import AT_REST, edges, objection, spline
from fer_models.faces.neutral.check import closed_cleanly
from fer_models.faces.neutral.plan import Plan
from fer_models.faces.neutral.shape import CORNERS, LOWER_INNER, UPPER_INNER, fitted
from fer_models.faces.neutral.view import UNIT, to_light
from fer_models.faces.read import read_image
from fer_zoo.cli import main
from scripts.neutral_check import changed_outside, close_up, mouth
from tests.material import EXAMPLES, busts, scene

SMILE, RESTING = EXAMPLES / "eileen_collins.jpg", EXAMPLES / "grace_hopper.jpg"
HAPPY = {"happy": 1.0, "neutral": 0.0}
SKIN, LIPS, TEETH = (205, 160, 135), (175, 95, 100), (245, 245, 240)


@pytest.fixture(scope="module")
def two_smiles():
    smiling = busts(260)[0]
    return scene((smiling, 30, 40), (smiling[:, ::-1], 340, 40))


def drawn_face(gap):
    """The usual face in flat colours, with teeth between its lips; and its mesh."""
    shape = fitted()["usual"].astype(float)
    shape[np.r_[at.OUTER_LIPS[11:], at.INNER_LIPS[11:]], 1] += gap * np.tile(np.sin(np.arange(1, 10) * np.pi / 10), 2)
    mesh, rgb = UNIT * shape + (160, 130, 0), np.full((360, 320, 3), SKIN, np.uint8)
    for part, colour in ((at.OUTER_LIPS, LIPS), (np.r_[CORNERS[0], UPPER_INNER, CORNERS[1], LOWER_INNER[::-1]], TEETH)):
        cv2.fillPoly(rgb, [(16 * (mesh[part, :2] - 0.5)).astype(np.int32)], colour, shift=4)
    return rgb, mesh


def test_a_smile_then_reads_as_neutral_with_its_lips_detail_and_colour(recognizer, smile):
    (before,) = recognizer.predict(smile)
    result = recognizer.neutralise(SMILE)
    (after,) = recognizer.predict(result)
    assert (before.label, after.label, result.shape, result.dtype) == ("happy", "neutral", smile.shape, np.uint8)
    old, new = mouth(smile, before, before), mouth(result, after, before)
    assert new["lips"] > 0.8 * old["lips"] and new["colour"] > 0.9 * old["colour"]


def test_nothing_outside_the_face_changes_and_the_input_is_not_touched(recognizer, smile):
    given = smile.copy()
    result = recognizer.neutralise(given)
    assert (given == smile).all() and (result != smile).any()
    assert not changed_outside(smile, result, recognizer.predict(smile)[0])


def test_a_resting_face_is_left_as_it_is(recognizer, caplog):
    rgb = read_image(RESTING)
    result = recognizer.neutralise(rgb)
    assert (result == rgb).all() and result is not rgb and "left alone" not in caplog.text
    assert recognizer.neutralise_faces(rgb, recognizer.predict(rgb))[1] == [AT_REST]


def test_one_face_or_all(recognizer, two_smiles):
    second = recognizer.neutralise(two_smiles, recognizer.predict(two_smiles)[1])
    assert [face.label for face in recognizer.predict(second)] == ["happy", "neutral"]
    assert (second[:, :320] == two_smiles[:, :320]).all()
    assert [face.label for face in recognizer.predict(recognizer.neutralise(two_smiles))] == ["neutral"] * 2


def test_the_mouth_closes_by_degrees(recognizer, smile):
    results = [recognizer.neutralise(smile, strength=strength) for strength in (0, 0.5, 1)]
    meshes = [recognizer.predict(result)[0].mesh for result in results]
    gaps = [(mesh[LOWER_INNER] - mesh[UPPER_INNER])[4, 1] for mesh in meshes]
    assert (results[0] == smile).all() and gaps[0] > gaps[1] > gaps[2]


@pytest.mark.parametrize("turns", [1, 2])
def test_a_face_on_its_side_or_upside_down_gets_the_same_change(recognizer, smile, turns):
    upright, (face,) = recognizer.neutralise(smile), recognizer.predict(smile)
    turned = np.rot90(recognizer.neutralise(np.rot90(smile, turns)), -turns).copy()
    upright, turned, before = (close_up(rgb, face).astype(int) for rgb in (upright, turned, smile))
    assert np.abs(turned - upright).mean() < 0.3 * np.abs(before - upright).mean()


@pytest.mark.parametrize("side", [200, 4000])
def test_small_and_large_photos(recognizer, smile, side):
    rgb = shrink(smile, side) if side < len(smile) else cv2.resize(smile, (side * 3 // 4, side * 3 // 4))
    assert recognizer.predict(recognizer.neutralise(rgb))[0].label == "neutral"


def test_a_grey_photo_stays_grey(recognizer, smile):
    grey = cv2.cvtColor(smile, cv2.COLOR_RGB2GRAY)
    result = recognizer.neutralise(grey)
    assert not np.ptp(result, axis=2).any() and (result[..., 0] != grey).any()


@pytest.mark.parametrize("error", [-0.03, 0, 0.03])
def test_no_tooth_is_left_though_the_mesh_is_off(error):
    rgb, mesh = drawn_face(0.16)
    true = mesh[np.r_[UPPER_INNER, LOWER_INNER], :2]
    mesh[np.r_[at.OUTER_LIPS, at.INNER_LIPS], 1] += error * UNIT
    assert (
        np.abs(edges.refined(to_light(rgb), mesh[:, :2])[np.r_[UPPER_INNER, LOWER_INNER]] - true).max() < 0.015 * UNIT
    )
    drawn = Plan(rgb, np.eye(2, 3), mesh, HAPPY).draw(1, {}).rgb
    assert drawn[..., 2].max() < SKIN[2] + 30
    column = drawn[:, drawn.shape[1] // 2, 1]
    assert column.min() < 0.8 * LIPS[1] and (column < 0.8 * LIPS[1]).sum() <= 6  # a thin dark line


def test_faces_that_cannot_be_done_well_have_a_reason():
    rgb, mesh = drawn_face(0.1)
    cos, sin = np.cos(1.1), np.sin(1.1)
    profile = (mesh - (160, 0, 0)) @ np.array([[cos, 0, sin], [0, 1, 0], [-sin, 0, cos]]) + (160, 0, 0)
    cases = {"small": (rgb, mesh / 12), "turned": (rgb, profile), "edge": (rgb[:230], mesh), "wide": drawn_face(0.6)}
    for word, (picture, points) in cases.items():
        assert word in objection(points, picture)
    assert objection(mesh, rgb) is None


def test_a_mouth_that_is_still_open_does_not_pass(recognizer, smile):
    portrait = recognizer.predict(smile)[0].portrait
    plan = Plan(smile, np.eye(2, 3), portrait.mesh, HAPPY)
    drawing = plan.draw(1, {})
    assert closed_cleanly(drawing.rgb, drawing.mesh, 0.02)
    assert not closed_cleanly(plan.view, drawing.mesh, 0.02) and not closed_cleanly(drawing.rgb, drawing.mesh, 0.5)


def test_surprise_is_taken_from_the_brows_lids_and_jaw():
    rgb, mesh = drawn_face(0.25)
    mesh[np.r_[at.LEFT_BROW, at.RIGHT_BROW], 1] -= 0.05 * UNIT
    mesh[[at.LEFT_EYE[2], at.RIGHT_EYE[2]], 1] -= 0.02 * UNIT
    plan = Plan(rgb, np.eye(2, 3), mesh, {"surprise": 1.0, "neutral": 0.0})
    down = (plan.draw(1, {}).mesh - plan.mesh)[:, 1] / UNIT
    assert down[at.LEFT_BROW].mean() > 0.025 and down[at.LEFT_EYE[2]] > 0.005 and down[at.OUTLINE[18]] < -0.08
    assert not down[[at.OUTLINE[0], at.NOSE_TIP]].any()


def test_a_face_that_is_left_alone_is_logged(recognizer, smile, caplog):
    (face,) = recognizer.predict(smile, [[0, 0, 40, 40]])
    assert (recognizer.neutralise(smile, face) == smile).all()
    assert "The face at (0, 0, 40, 40) is left alone" in caplog.text


def test_every_model_and_explanation_gives_the_same_picture(recognizer, smile):
    (face,), other = recognizer.predict(smile), Recognizer("cycle_neutral.fer2013", threads=1)
    wanted = recognizer.neutralise(smile)
    assert (other.neutralise(smile) == wanted).all()
    assert (pickle.loads(pickle.dumps(other.explain(face))).neutralised(SMILE) == wanted).all()


def test_bad_arguments(recognizer, smile):
    (face,) = recognizer.predict(smile)
    for strength in (-0.1, 1.5, float("nan"), "1", None, True):
        with pytest.raises(FerZooError, match="strength must be"):
            recognizer.neutralise(smile, strength=strength)
    for wrong in (0, [face], dict(face), face.box):
        with pytest.raises(FerZooError, match="face must be"):
            recognizer.neutralise(smile, wrong)
    for other in (smile[:20, :20], smile[::-1], np.zeros_like(smile)):
        with pytest.raises(FerZooError, match="give the one it came from"):
            recognizer.neutralise(other, face)


def run(*arguments):
    return main(["neutralise", *map(str, arguments)])


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "heic", "TIF"])
def test_the_command_keeps_size_and_profile_and_turns_the_photo_upright(recognizer, smile, tmp_path, ending):
    profile, exif = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(), Image.Exif()
    exif[ExifTags.Base.Orientation], exif[ExifTags.Base.Artist] = 6, "private"
    Image.fromarray(np.rot90(smile[:, :-40])).save(tmp_path / "in.jpg", quality=95, icc_profile=profile, exif=exif)
    assert run(tmp_path / "in.jpg", "-o", output := tmp_path / f"out.{ending}") == 0
    assert Image.open(output).info["icc_profile"] == profile and b"private" not in output.read_bytes()
    assert read_image(output).shape == smile[:, :-40].shape and recognizer.predict(output)[0].label == "neutral"


def test_the_command_keeps_transparency_and_takes_a_face_and_a_strength(recognizer, two_smiles, tmp_path):
    rgba = np.dstack([two_smiles, np.full(two_smiles.shape[:2], 255, np.uint8)])
    rgba[:20, :, 3] = 100
    Image.fromarray(rgba).save(photo := tmp_path / "in.png")
    assert run(photo, "-o", tmp_path / "out.png", "--face", 2, "--strength", 0.5) == 0
    result, wanted = (
        np.asarray(Image.open(tmp_path / "out.png")),
        recognizer.neutralise(photo, recognizer.predict(photo)[1], 0.5),
    )
    assert (result[:20] == rgba[:20]).all() and (result[20:, :, :3] == wanted[20:]).all()


def test_the_command_says_what_it_left_alone(tmp_path, capsys):
    assert run(EXAMPLES / "both.jpg", "-o", tmp_path / "out.jpg") == 0
    assert f"Face 2 is left alone: {AT_REST}." in capsys.readouterr().err


def test_the_command_loses_nothing(tmp_path, capsys):
    (photo := tmp_path / "in.jpg").write_bytes(SMILE.read_bytes())
    Image.new("RGB", (200, 200), "teal").save(wall := tmp_path / "wall.png")
    new, held = tmp_path / "new.png", {path: path.read_bytes() for path in (photo, wall)}
    for arguments, words in (
        ((photo, "-o", photo), "one of the inputs"),
        ((photo, "-o", wall), "a picture or a clip"),
        ((photo, "-o", tmp_path), "is a folder"),
        ((photo, "-o", tmp_path / "out.csv"), "must end in"),
        ((photo, "-o", new, "--face", 2), "no face 2"),
        ((photo, "-o", new, "--strength", 50), "from 0 to 1"),
        ((wall, "-o", photo, "--overwrite"), "No face was found"),
        ((tmp_path / "none.jpg", "-o", new), "can't be read"),
    ):
        assert run(*arguments) == 1 and words in capsys.readouterr().err
        assert {path: path.read_bytes() for path in tmp_path.iterdir()} == held
    assert run(photo, "-o", wall, "--overwrite") == 0
    assert Image.open(wall).size == Image.open(photo).size


def test_a_face_that_the_mesh_is_unsure_of_is_left_alone(recognizer, smile):
    (face,) = recognizer.predict(smile)
    face["score"] = 0.5
    result, reasons = recognizer.neutralise_faces(smile, [face])
    assert reasons == ["it is too hidden or blurred"] and np.array_equal(result, smile)


def test_splines_are_solved_on_one_thread_and_the_others_come_back(recognizer, monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]}

    seen, fit = [], spline.fit
    monkeypatch.setattr(spline, "fit", lambda *args: seen.append(threads()) or fit(*args))
    before = threads()
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(recognizer.neutralise, [SMILE] * 6))
    assert threads() == before
    assert len(seen) >= 12 and all(counts == {1 for _ in before} for counts in seen)
