import csv
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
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
    assert err.splitlines()[-1] == (
        "2 files read (1 with no face), 1 could not be read, 1 passed over as no photo or clip (.txt); 2 faces."
    )


def test_a_folder_s_files_are_told_by_content_and_all_counted(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    frames = [scene((busts()[0], 50, 50), size=(320, 240))] * 2
    write_clip(folder / "camera.mxf", frames, codec="mpeg2video")
    write_clip(folder / "camcorder.ts", frames)
    write_clip(folder / "a.mp4", frames).rename(folder / "clip.jpg")
    Image.fromarray(frames[0]).save(folder / "photo.mp4", "PNG")
    Image.fromarray(frames[0]).save(folder / "scan", "HEIF")
    (folder / "codec.avi").write_bytes(
        write_clip(tmp_path / "a.avi", frames, codec="mpeg4").read_bytes().replace(b"FMP4", b"QQQQ")
    )
    for name in ("app.ts", ".DS_Store", "raw.CR3"):
        (folder / name).write_text("let x = 1")
    (folder / "gone.png").symlink_to("nowhere")
    assert main(["predict", str(folder), "--format", "json"]) == 1
    out, err = capsys.readouterr()
    read = {Path(face["source"]).name for face in json.loads(out)}
    assert read == {"camera.mxf", "camcorder.ts", "clip.jpg", "photo.mp4", "scan"}
    assert "codec.avi can't be read: its video is in an unknown codec" in err and "raw.CR3" in err and "gone.png" in err
    assert "5 files read, 3 could not be read, 2 passed over" in err.splitlines()[-1]


def test_a_pattern_that_the_shell_left_is_expanded(tmp_path, capsys):
    (folder := tmp_path / "trip [2020]").mkdir()
    for name in ("a.jpg", "b.jpg", "c.png"):
        shutil.copy(EXAMPLES / "eileen_collins.jpg", folder / name)
    assert main(["predict", str(folder / "*.jpg"), "--format", "json"]) == 0
    assert [Path(face["source"]).name for face in json.loads(capsys.readouterr().out)] == ["a.jpg", "b.jpg"]
    assert main(["predict", str(folder / "*.gif")]) == 1


def test_the_output_is_in_the_format_that_its_ending_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "both.jpg", "=1+1.jpg")
    for name in ("r.csv", "r.tsv", "r.xlsx", "r.xlsx"):
        assert main(["predict", "=1+1.jpg", "-o", name]) == 0
    table = pd.read_csv("r.csv")
    assert pd.read_csv("r.tsv", sep="\t").equals(table)
    pd.testing.assert_frame_equal(pd.read_excel("r.xlsx").iloc[:, 1:], table.iloc[:, 1:], check_dtype=False, atol=1e-6)
    cell = openpyxl.load_workbook("r.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1.jpg", "s")
    assert main(["predict", "=1+1.jpg", "-o", "r.ods"]) == 1
    assert "names no format" in capsys.readouterr().err and not Path("r.ods").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such names")
@pytest.mark.parametrize("form", ["table", "csv", "tsv", "json"])
def test_a_file_s_name_steers_no_terminal_and_starts_no_row(tmp_path, capsys, form):
    shutil.copy(EXAMPLES / "eileen_collins.jpg", tmp_path / "a\r=2+2\x1b[2J.jpg")
    (tmp_path / "b\n\x9b2J.jpg").write_text("broken")
    main(["predict", str(tmp_path), "--format", form])
    out, err = capsys.readouterr()
    assert not set("\r\x1b\x9b") & set(out + err) and len(err.splitlines()) == 2
    assert len(out.splitlines()) == {"table": 2, "json": 1}.get(form, 3)


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"fer-zoo {version('fer-zoo')}\n"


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


@pytest.mark.parametrize("name", ["a.jpg", "a.HIF", "scan1", "a.csv"])
def test_output_never_replaces_a_picture(tmp_path, name):
    photo = shutil.copy(EXAMPLES / "both.jpg", str(tmp_path / name))
    for source in (photo, str(EXAMPLES / "both.jpg")):
        assert main(["predict", "-o", photo, source]) == 1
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
