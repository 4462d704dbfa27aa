import csv
import json
import os
import shutil
import subprocess
import sys

import numpy as np
from PIL import Image

from fer_zoo.cli import main
from scripts.serving import CLI
from tests.material import EXAMPLES, busts, scene, write_clip


def test_a_folder_finishes_despite_bad_files(tmp_path, capsys):
    shutil.copy(EXAMPLES / "both.jpg", tmp_path / "z.JPG")
    (tmp_path / "broken.jpg").write_bytes((EXAMPLES / "both.jpg").read_bytes()[:5000])
    (tmp_path / "notes.txt").write_text("not a picture, and not named as one")
    Image.new("RGB", (99, 99)).save(tmp_path / "wall.png")
    assert main(["predict", str(tmp_path), "--format", "json"]) == 1
    out, err = capsys.readouterr()
    faces = json.loads(out)
    assert [(face["source"], face["label"]) for face in faces] == [
        (str(tmp_path / "z.JPG"), n) for n in ("happy", "neutral")
    ]
    assert "broken.jpg can't be read" in err and "No face found" in err and "notes.txt" not in err


def test_no_face_is_an_empty_list(tmp_path, capsys):
    Image.new("RGB", (99, 99)).save(tmp_path / "wall.png")
    assert main(["predict", str(tmp_path / "wall.png"), "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out) == []


def test_csv_keeps_file_names_as_text(crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(crops[0]).save("=1+1,웃.png")
    assert main(["predict", "=1+1,웃.png", "--cropped", "-m", "gap_svm.fer2013", "-o", "out.csv"]) == 0
    (row,) = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8").splitlines())
    assert (row["source"], row["label"], row["w"]) == ("'=1+1,웃.png", "happy", "48")


def test_output_never_replaces_a_picture(tmp_path):
    photo = shutil.copy(EXAMPLES / "both.jpg", tmp_path)
    assert main(["predict", "-o", photo, photo]) == 1
    assert np.array_equal(Image.open(photo), Image.open(EXAMPLES / "both.jpg"))


def test_clips_go_through_the_same_command(tmp_path, capsys):
    clip = write_clip(tmp_path / "clip.mp4", [scene((busts()[0], 50 + 4 * n, 50)) for n in range(5)])
    assert main(["predict", str(clip), "--format", "json"]) == 0
    rows = [(row["frame"], row["person"], row["label"]) for row in json.loads(capsys.readouterr().out)]
    assert rows == [(n, 1, "happy") for n in range(5)]


def test_predicting_imports_nothing_heavy():
    code = (
        f"import sys; from fer_zoo.cli import main; main(['predict', {str(EXAMPLES / 'both.jpg')!r}]); "
        "print(sorted({'torch', 'gradio', 'pandas', 'sklearn', 'scipy', 'av', 'onnx'} & set(sys.modules)))"
    )
    lines = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.splitlines()
    assert "happy" in lines[1] and lines[-1] == "[]"


def test_output_through_a_link_keeps_the_link(tmp_path):
    (tmp_path / "link.json").symlink_to(tmp_path / "real.json")
    assert main(["predict", str(EXAMPLES / "both.jpg"), "-o", str(tmp_path / "link.json")]) == 0
    assert (tmp_path / "link.json").is_symlink() and len(json.loads((tmp_path / "real.json").read_bytes())) == 2


def test_onnx_runtime_keeps_no_telemetry(tmp_path):
    """With telemetry on, it writes a device id and a queue of events under the user's cache folder."""
    env = {k: v for k, v in os.environ.items() if k not in ("ORT_DISABLE_TELEMETRY", "CI", "XDG_CACHE_HOME")}
    subprocess.run([*CLI, "predict", EXAMPLES / "both.jpg"], env=env | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("Microsoft"))
