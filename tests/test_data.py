import shutil
from unittest.mock import Mock

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fer_models.checkpoints.spec import Spec
from fer_models.data import ckplus, fer2013, ferplus, files, jaffe, mmi, rafdb
from fer_models.data.archives import unpacked
from fer_models.data.registry import add_dataset, list_datasets, load_dataset, open_data
from fer_models.errors import DataError
from fer_models.faces.align import cut_faces
from fer_zoo.cli import main
from tests.material import DATA, EXAMPLES, busts, class_folders, scene, write_clip


@pytest.fixture(scope="module")
def crops(recognizer):
    """As FER2013 has its faces: the two example faces, their mirror images, and noise."""
    faces = cut_faces([face.portrait for face in recognizer.predict(EXAMPLES / "both.jpg")], Spec())
    return np.concatenate([faces, faces[..., ::-1], np.random.default_rng(0).integers(0, 256, (1, 48, 48), np.uint8)])


def put(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def names(dataset, split="test"):
    return [dataset.labels[target] for target in dataset.split(split).targets]


def table(crops):
    pixels = [" ".join(map(str, crop.ravel())) for crop in crops[:3]]
    return pd.DataFrame({"emotion": [3, 6, 0], "pixels": pixels, "Usage": ["Training", "PublicTest", "PrivateTest"]})


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.bz2", "a.csv.xz", "a.zip", "excel.csv"])
def test_fer2013_csv(crops, tmp_path, name):
    options = {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"} if name == "excel.csv" else {}
    table(crops).to_csv(tmp_path / name, index=False, **options)
    dataset = fer2013.read(tmp_path / name)
    assert [names(dataset, split) for split in dataset.splits] == [["happy"], ["neutral"], ["angry"]]
    assert np.array_equal(dataset.split("validation").crops[0], crops[1])


@pytest.mark.parametrize("given", ["icml_face_data.csv", "fer2013.tar.gz", "competition", "competition.zip"])
def test_kaggles_fer2013_as_it_arrives(crops, tmp_path, given):
    for folder in ("fer2013", "competition"):
        (tmp_path / folder).mkdir()
    table(crops).to_csv(tmp_path / "fer2013/fer2013.csv", index=False)
    for extra in ("fer2013/README", "fer2013/fer2013.bib", "competition/train.csv", "competition/test.csv"):
        (tmp_path / extra).write_text("emotion,pixels")
    shutil.copy(shutil.make_archive(tmp_path / "fer2013", "gztar", tmp_path, "fer2013"), tmp_path / "competition")
    shutil.make_archive(tmp_path / "competition", "zip", tmp_path / "competition")
    icml = table(crops)[["emotion", "Usage", "pixels"]]
    icml.to_csv(tmp_path / "icml_face_data.csv", header=["emotion", " Usage", " pixels"], index=False)
    with unpacked(tmp_path / given) as source:
        assert np.array_equal(fer2013.read(source).whole().crops, crops[:3])


def test_an_incomplete_or_broken_fer2013_is_refused(crops, tmp_path):
    table(crops).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match="not a whole fer2013"):
        add_dataset("fer2013", tmp_path / "a.csv")
    table(crops).assign(pixels="1 2 3").to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match="2,304 grey levels"):
        add_dataset("fer2013", tmp_path / "a.csv")
    assert list_datasets() == []


def test_one_changed_pixel_is_noticed(made_up_fer2013):
    made_up_fer2013().split("test").crops[9, 9, 9] ^= 1
    with pytest.raises(DataError, match="differs from the release"):
        made_up_fer2013()


def test_kaggle_folders_keep_the_two_test_sets_apart(crops, tmp_path):
    for name in ("train/sad/Training_1.jpg", "test/happy/PublicTest_2.jpg", "test/fear/PrivateTest_3.jpg"):
        put(tmp_path / name, crops[0])
    dataset = fer2013.read(tmp_path)
    assert [names(dataset, split) for split in ("train", "validation", "test")] == [["sad"], ["happy"], ["fear"]]


def test_ferplus_majority_rule():
    votes = np.zeros((5, 10), int)
    votes[0, [3, 0, 1, 2, 4, 5]] = 4, 2, 1, 1, 1, 1  # four of the six that remain
    votes[1, [3, 6]] = 5, 5
    votes[2, [8, 6]] = 7, 3  # "unknown" wins
    votes[3, :] = 1
    votes[4, [7, 9]] = 6, 4
    assert ferplus.majority(votes).tolist() == [3, -1, -1, -1, 7]


@pytest.mark.skipif(not (DATA / "fer2013.csv.bz2").exists(), reason="needs FER2013")
def test_the_real_files_give_the_published_counts_and_the_boards_figure(tmp_path, capsys):
    from leaderboard.benchmarks import BENCHMARKS
    from leaderboard.results import Result, shipped_results

    assert main(["data", "add", "fer2013", str(DATA / "fer2013.csv.bz2")]) == 0
    assert main(["data", "add", "FER+", str(DATA / "fer2013new.csv")]) == 0
    assert "25,060 3,199 3,153" in " ".join(capsys.readouterr().out.split())
    assert (BENCHMARKS["fer2013-clean"].answer_key() >= 0).sum() == 3589 - 288

    assert main(["evaluate", "distilled.ferplus", "-b", "ferplus", "--no-timing", "-o", str(tmp_path)]) == 0
    again = Result.model_validate_json((tmp_path / "distilled.ferplus@ferplus.json").read_bytes())
    (shipped,) = (result for result in shipped_results() if result.file_stem == again.file_stem)
    assert again.accuracy == pytest.approx(shipped.accuracy, abs=0.07)


def test_class_folders_of_photos_and_crops(crops, smile, tmp_path, caplog):
    root = class_folders(tmp_path, {"train/Anger": crops[1], "val/angry": crops[1]}, copies=2)
    put(root / "train/HAPPY/holiday/photo.JPG", smile)
    put(root / "train/HAPPY/wall.png", np.zeros((300, 300), np.uint8))
    for litter in ("train/.DS_Store", "train/HAPPY/._photo.JPG", "notes.txt"):
        (root / litter).write_text("x")
    add_dataset("mine", root)
    dataset = load_dataset("mine")
    assert (dataset.counts("train"), dataset.counts("validation")) == (
        {"angry": 2, "happy": 1},
        {"angry": 2, "happy": 0},
    )
    assert np.corrcoef(dataset.at(Spec()).split("train").crops[2].ravel(), crops[0].ravel())[0, 1] > 0.8
    assert "wall.png" in caplog.text


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["pain", "Bored", "Happiness", "anger"], ("angry", "happy", "Bored", "pain")),
        (["study/train/Pain", "study/test/pain", "study/train/ennui"], ("ennui", "pain")),
        (["pain/train", "pain/test", "bored/train", "bored/test"], ("bored", "pain")),
        (["anna/happy", "anna/pain", "ben/pain"], ("happy", "pain")),
        (["pain", "pain/monday", "bored/monday"], ("bored", "pain")),
        (["train/de\u0301c\u0327u", "test/d\xe9\xe7u", "train/1"], ("1", "d\xe9\xe7u")),
    ],
)
def test_classes_of_any_names(crops, tmp_path, folders, labels):
    dataset = open_data(str(class_folders(tmp_path, dict.fromkeys(folders, crops[0]), copies=1)))
    assert (dataset.labels, len(dataset.whole())) == (labels, len(folders))


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["anna/pain", "anna/bored", "ben/pain"], r"could be \(anna, ben\) or \(bored, pain\)"),
        (["happy/sad"], "two classes: happy and sad"),
        (["happy", "."], "unlike: 0.png"),
    ],
)
def test_unclear_class_folders_are_named(crops, tmp_path, folders, message):
    with pytest.raises(DataError, match=message):
        add_dataset("mine", class_folders(tmp_path, dict.fromkeys(folders, crops[0]), copies=1))


def test_pictures_are_found_by_content_and_a_bad_one_ends_nothing(crops, tmp_path, capsys, caplog):
    class_folders(tmp_path, {"pain": crops[0]}, copies=2)
    (tmp_path / "pain/0.png").rename(tmp_path / "pain/scan")
    (tmp_path / "pain/torn.jpg").write_bytes(b"\xff\xd8")
    assert main(["data", "add", "mine", str(tmp_path)]) == 1
    assert "torn.jpg" in caplog.text and "1 unreadable" in capsys.readouterr().err
    assert load_dataset("mine").counts("train") == {"pain": 2}


def test_each_spec_gets_the_source_pixels(recognizer, smile, tmp_path):
    sharp = np.random.default_rng(0).integers(0, 256, (100, 100, 3), np.uint8)
    put(tmp_path / "happy/a.png", smile)
    put(tmp_path / "happy/b.png", sharp)
    add_dataset("mine", tmp_path)
    faces, spec = load_dataset("mine").split("train"), Spec(100, 3)
    assert np.array_equal(faces.at(spec).crops, cut_faces([recognizer.predict(smile)[0].portrait, sharp], spec))
    with pytest.raises(DataError, match="48-pixel grey crops, and 100-pixel colour"):
        faces.at(Spec()).at(spec)


def test_adding_loses_no_dataset(crops, tmp_path, capsys):
    one, other = (str(class_folders(tmp_path / name, {"happy": crops[k]}, 2)) for k, name in enumerate("ab"))
    assert [main(["data", "add", name, path]) for name, path in (("mine", one), ("mine", one), ("Mine", other))] == [
        0,
        0,
        1,
    ]
    assert "--overwrite" in capsys.readouterr().err
    assert load_dataset("mine").whole().digest() == open_data(one).whole().digest()
    class_folders(tmp_path / "a", {"sad": crops[1]}, 2)
    assert add_dataset("mine", tmp_path / "a").labels == ("happy", "sad")  # it holds all that was there
    assert main(["data", "add", "Mine", other, "--overwrite"]) == 0
    assert load_dataset("mine").labels == ("happy",)


def test_adding_loses_no_answer_key(made_up_fer2013, crops, tmp_path):
    from leaderboard.benchmarks import BENCHMARKS

    made_up_fer2013()
    put(tmp_path / "train/sad/Training_1.jpg", crops[0])
    put(tmp_path / "test/sad/PrivateTest_1.jpg", crops[0])
    assert main(["data", "add", "fer2013", str(tmp_path)]) == 1
    assert main(["data", "add", "fer2013", str(tmp_path), "--overwrite"]) == 0
    assert len(load_dataset("fer2013").split("test")) == 1
    assert [(BENCHMARKS[name].answer_key() >= 0).sum() for name in ("fer2013-dark", "fer2013-clean")] == [3589, 3584]


def test_a_name_that_is_a_folder_and_a_different_dataset_is_ambiguous(crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_dataset("faces", class_folders(tmp_path / "faces", {"happy": crops[0]}, 2))
    assert open_data("faces").labels == ("happy",)
    class_folders(tmp_path / "faces", {"sad": crops[1]}, 2)
    with pytest.raises(DataError, match=r"Give ./faces for the folder, or added:faces"):
        open_data("faces")
    assert (open_data("./faces").labels, open_data("added:faces").labels) == (("happy", "sad"), ("happy",))


def test_a_dataset_name_is_not_a_path(crops, tmp_path):
    with pytest.raises(DataError, match="can't name a dataset"):
        add_dataset("../up", class_folders(tmp_path, {"happy": crops[0]}))


def test_ckplus_in_both_layouts(crops, tmp_path, monkeypatch):
    for person, code, folder in (("S005", 3, "disgust"), ("S010", 2, "contempt")):
        for frame in range(1, 6):
            name = f"{person}_001_{frame:08}"
            put(tmp_path / "owners/cohn-kanade-images" / person / "001" / f"{name}.png", crops[frame - 1])
            if frame > 2:
                put(tmp_path / "CK+48" / folder / f"{name}.png", crops[frame - 1])
        (notes := tmp_path / "owners/Emotion" / person / "001").mkdir(parents=True)
        (notes / f"{name}_emotion.txt").write_text(f"   {code}.0000000e+00\n")
    for layout in ("owners", "CK+48"):
        dataset = ckplus.read(tmp_path / layout).at(Spec())
        assert names(dataset) == ["disgust"] * 3 + ["contempt"] * 3
        assert dataset.split("test").extra["subjects"].tolist() == [0, 0, 0, 1, 1, 1]
        assert np.array_equal(dataset.split("test").crops[:3], crops[2:])
    monkeypatch.setattr(files, "main_face", looks := Mock(wraps=files.main_face))
    owners, repackaged = (ckplus.read(tmp_path / layout).split("test") for layout in ("owners", "CK+48"))
    assert looks.call_count == 6 + 2 + 6  # each first frame once
    assert np.array_equal(owners.at(Spec()).extra["first_frames"], [crops[0]] * 6)
    assert owners.listing() == repackaged.listing()


def test_kaggles_ckplus_holds_every_picture_twice(crops, tmp_path):
    for folder in ("CK+48", "ck/CK+48"):
        put(tmp_path / folder / "happy/S010_006_00000013.png", crops[0])
    assert names(ckplus.read(tmp_path)) == ["happy"]
    put(tmp_path / "ck/CK+48/happy/S010_006_00000013.png", crops[1])
    with pytest.raises(DataError, match=r"ck/CK\+48.* different versions"):
        ckplus.read(tmp_path)


def test_jaffe(tmp_path):
    for name in ("KA.HA1.29.tiff", "KA.NE2.27.tiff", "more/YM-AN3-63.jpg"):
        put(tmp_path / name, busts(256)[0])
    dataset = jaffe.read(tmp_path)
    assert names(dataset) == ["happy", "neutral", "angry"]
    assert dataset.split("test").extra["subjects"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("layout", ["owners", "csv", "numbered"])
def test_rafdb(crops, tmp_path, layout):
    codes = {"test_0001": 5, "test_0002": 1, "train_00001": 4}
    for name, code in codes.items():
        folder = {"owners": "basic/Image/aligned", "csv": "DATASET", "numbered": f"{name[:5].strip('_')}/{code}"}[
            layout
        ]
        put(tmp_path / folder / f"{name}_aligned.jpg", cv2.resize(crops[0], (100, 100)))
    if layout == "owners":
        put(tmp_path / "basic/Image/original/test_0001.jpg", crops[1])
        (tmp_path / "basic/list_patition_label.txt").write_text("".join(f"{n}.jpg {c}\n" for n, c in codes.items()))
    if layout == "csv":
        rows = "".join(f"{n}_aligned.jpg,{c}\n" for n, c in codes.items())
        (tmp_path / "test_labels.csv").write_text("image,label\n" + rows)
    dataset = rafdb.read(tmp_path)
    assert (names(dataset), names(dataset, "train")) == (["sad", "surprise"], ["happy"])


def test_mmi_takes_the_middle_of_clips_that_have_an_emotion(tmp_path, recognizer):
    smiling, straight = (scene((bust, 80, 40), size=(320, 240)) for bust in busts())
    for session, name, tag in (("1", "S001-100", "Emotion"), ("2", "S002-005", "Other")):
        (folder := tmp_path / "Sessions" / session).mkdir(parents=True)
        write_clip(folder / f"{name}.avi", [straight] * 3 + [smiling] * 3 + [straight] * 3)
        (folder / f"{name}.xml").write_text(f'<ActionUnitCoding><Metatag Name="{tag}" Value="4"/></ActionUnitCoding>')
    dataset = mmi.read(tmp_path)
    assert names(dataset) == ["happy"] * 3
    assert recognizer.predict_crops(dataset.split("test").crops).argmax(1).tolist() == [3, 3, 3]
