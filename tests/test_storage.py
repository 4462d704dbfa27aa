"""The one rule for writing."""

import errno
import os
import shutil
import subprocess
import sys

import pytest

from fer_models import FerZooError, storage
from fer_models.storage import check_output, pictures_under, spreadsheet_text, terminal_text, writing, writing_folder
from tests.material import EXAMPLES, ROOT, scene, write_clip


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_only_an_earlier_result_is_replaced_unasked(tmp_path, home):
    fill(tmp_path, {"r.csv": "a,b", "in.csv": "a", "m/config.json": "{}", "m/model.safetensors": "", "raw.cr3": "\0"})
    fill(home, {"submissions/one.json": "{}"})
    shutil.copy(EXAMPLES / "both.jpg", tmp_path / "scan.csv")
    write_clip(tmp_path / "c.mp4", [scene()]).rename(tmp_path / "clip")
    os.link(tmp_path / "in.csv", tmp_path / "link.csv")
    (tmp_path / "empty").mkdir()
    for name in ("r.csv", "new.jpg", "empty", os.devnull):
        check_output(tmp_path / name, [tmp_path / "in.csv", "a model's name"])
    for name in ("link.csv", "scan.csv", "clip", "raw.cr3", "m", "m/config.json", home / "submissions/one.json"):
        with pytest.raises(FerZooError, match="--overwrite"):
            check_output(tmp_path / name, [tmp_path / "in.csv"])
        check_output(tmp_path / name, [tmp_path / "in.csv"], overwrite=True)


def test_a_full_disk_leaves_the_old_file_and_is_reported_under_its_name(tmp_path):
    fill(tmp_path, {"r.csv": "old"})
    with pytest.raises(OSError, match=r"No space.*r\.csv"), writing(tmp_path / "r.csv") as file:
        file.write(b"new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path) == {"r.csv": "old"}


@pytest.mark.parametrize("way", ["swapped", "renamed", "from inside"])
def test_a_folder_is_replaced_whole_and_keeps_what_is_not_ours(tmp_path, monkeypatch, way):
    old = {"a": "old", "sub/b": "old", "stale.jpg": "old", "notes/a": "mine"}
    folder = fill(tmp_path / "out", old)
    if way == "renamed":
        monkeypatch.setattr(storage, "_exchange", lambda *_: False)
    if way == "from inside":
        monkeypatch.chdir(folder)
    with pytest.raises(KeyboardInterrupt), writing_folder(folder, drop=["*.jpg"]) as new:
        fill(new, {"a": "new"})
        raise KeyboardInterrupt
    assert contents(folder) == old
    with writing_folder(folder, drop=["*.jpg"]) as new:
        fill(new, {"a": "new", "sub/c": "new"})
    assert contents(tmp_path) == {"out/a": "new", "out/sub/c": "new", "out/notes/a": "mine"}


def test_a_kill_leaves_the_old_folder(tmp_path):
    folder = fill(tmp_path / "out", {"a": "old", "b": "old"})
    code = """
import os, pathlib, sys
from fer_models.storage import writing_folder
with writing_folder(pathlib.Path(sys.argv[1])) as new:
    (new / "a").write_text("new")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", code, folder], cwd=ROOT).returncode == 9
    assert contents(folder) == {"a": "old", "b": "old"}


def test_a_folder_s_pictures_are_told_by_content(tmp_path):
    fill(tmp_path, {"notes.txt": "text", "broken.jpg": "text"})
    shutil.copy(EXAMPLES / "both.jpg", tmp_path / "scan")
    assert [path.name for path in pictures_under(tmp_path)] == ["broken.jpg", "scan"]


def test_text_stays_text():
    assert spreadsheet_text("a\r=2+2.jpg") == r"a\r=2+2.jpg"
    assert spreadsheet_text(" =2+2") == "' =2+2"
    assert terminal_text("\x1b[2J\x9bé\udcff\u202e") == r"\x1b[2J\x9bé\udcff\u202e"
    assert terminal_text("می\u200cخواهم") == "می\u200cخواهم"
