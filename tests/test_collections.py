"""`fer-zoo predict` over many files: threads, result files, kills and Ray."""

import errno
import json
import os
import secrets
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

from fer_models import Recognizer
from fer_models.checkpoints.files import DEFAULT_MODEL, open_checkpoint
from fer_models.faces import threads
from fer_zoo.batch import journal
from fer_zoo.batch.work import Done, Job
from fer_zoo.cli import main
from scripts.serving import CLI, free_port
from tests.material import EXAMPLES, ROOT, busts, encoded, scene, write_clip

READERS = {
    "csv": pd.read_csv,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "json": pd.read_json,
    "parquet": pd.read_parquet,
}
OTHER_OPTIONS = (["-m", "gap_svm.fer2013"], ["--format", "json"], ["--start", "1"])


@pytest.fixture
def album(tmp_path, monkeypatch):
    """Photos, a clip, a faceless picture and a broken file: 16 faces in all."""
    (folder := tmp_path / "album").mkdir()
    for name in ("a", "b", "m", "y", "z"):
        shutil.copy(EXAMPLES / "both.jpg", folder / f"{name}.jpg")
    write_clip(folder / "k.mp4", [scene((busts()[0], 50 + 4 * n, 50)) for n in range(6)])
    Image.new("RGB", (99, 99)).save(folder / "c.png")
    (folder / "d.jpg").write_bytes(b"not a picture")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "SAVE_EVERY", 0)
    return folder


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def many_crops(folder, crops, count):
    folder.mkdir()
    for number in range(count):
        Image.fromarray(np.roll(crops[number % 4], number % 5 - 2, 1)).save(folder / f"{number:05}.png")
    return folder


def interrupted(monkeypatch, command, after):
    """Run a command that is stopped, as by Ctrl-C, at its `after`th picture or frame."""
    real, calls = Recognizer.classify, []

    def classify(*args):
        calls.append(1)
        if len(calls) == after:
            raise KeyboardInterrupt
        return real(*args)

    with monkeypatch.context() as patch:
        patch.setattr(Recognizer, "classify", classify)
        return main([*command, "--threads", "1"]), len(calls)


@pytest.mark.parametrize("form", READERS)
@pytest.mark.parametrize("stop", [2, 7], ids=["between photos", "inside the clip"])
def test_an_interrupted_run_goes_on_to_the_same_rows(album, monkeypatch, capsys, form, stop):
    assert main(["predict", "album", "-o", f"whole.{form}", "--threads", "3"]) == 1
    command = ["predict", "album", "-o", f"cut.{form}"]
    assert interrupted(monkeypatch, command, stop)[0] == 130
    capsys.readouterr()
    assert interrupted(monkeypatch, command, 99) == (1, {2: 11, 7: 9}[stop])  # of 12 in all
    assert "d.jpg is not an image" in capsys.readouterr().err
    rows = READERS[form](f"cut.{form}")
    assert rows.label.count() == 16 and rows.equals(READERS[form](f"whole.{form}"))
    assert names() == ["album", f"cut.{form}", f"whole.{form}"]


def test_every_format_holds_the_same_figures(album):
    for form in READERS:
        main(["predict", "album", "-o", f"out.{form}"])
    table, parquet, lines, whole = (READERS[form](f"out.{form}") for form in ("csv", "parquet", "jsonl", "json"))
    pd.testing.assert_frame_equal(table, parquet, check_dtype=False, atol=1e-6)
    assert lines.equals(whole) and [row["happy"] for row in lines.probabilities] == pytest.approx(
        parquet.happy.dropna()
    )


def test_files_added_or_mended_before_going_on_are_read(album, monkeypatch):
    interrupted(monkeypatch, ["predict", "album", "-o", "out.csv"], 11)
    for name in ("0.jpg", "d.jpg"):
        shutil.copy(EXAMPLES / "both.jpg", album / name)
    assert main(["predict", "album", "-o", "out.csv"]) == 0
    rows = pd.read_csv("out.csv")
    assert rows.label.count() == 20 and not rows.duplicated(["source", "face", "frame"]).any()


def test_the_old_output_and_the_unfinished_run_outlast_another_command(album, monkeypatch, capsys):
    Path("out.csv").write_text("last year's results")
    interrupted(monkeypatch, ["predict", "album", "-o", "out.csv"], 3)
    begun = names("out.csv.unfinished")
    for other in (["album/a.jpg"], *(["album", *rest] for rest in OTHER_OPTIONS)):
        assert main(["predict", *other, "-o", "out.csv"]) == 1
        assert "other files, options or weights" in capsys.readouterr().err and names("out.csv.unfinished") == begun
    assert interrupted(monkeypatch, ["predict", "album", "--every", "2", "-o", "out.csv", "--overwrite"], 2)[0] == 130
    assert Path("out.csv").read_text() == "last year's results"


def test_the_rows_so_far_open_as_parquet(album, monkeypatch):
    interrupted(monkeypatch, ["predict", "album", "-o", "out.parquet"], 3)
    assert pd.read_parquet("out.parquet.unfinished").label.tolist() == ["happy", "neutral"] * 2


@pytest.mark.parametrize("change", ["photo replaced", "photo deleted", "part damaged", "part deleted"])
def test_going_on_leaves_no_stale_row(album, monkeypatch, change):
    monkeypatch.setattr(journal, "HELD", 2)  # the clip's readings lie in several parts
    interrupted(monkeypatch, ["predict", "album", "-o", "out.csv"], 11)
    photo, part = album / "a.jpg", sorted(Path("out.csv.unfinished").glob(".0*"))[4]
    if change == "photo replaced":  # by one of the same size and date
        before = photo.stat()
        photo.write_bytes(encoded(Image.fromarray(busts()[1]), "JPEG").ljust(before.st_size, b"\0"))
        os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "part damaged":
        part.write_bytes(part.read_bytes()[:-9])
    else:
        (photo if change == "photo deleted" else part).unlink()
    for name in ("out.csv", "whole.csv"):
        main(["predict", "album", "-o", name])
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()


@pytest.mark.parametrize("room", [1, 4, 9])
def test_a_full_disk_is_named_and_loses_nothing(album, monkeypatch, capsys, room):
    main(["predict", "album", "-o", "whole.csv"])
    Path("out.csv").write_text("old")
    writes = iter(range(room))

    def fsync(_):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert main(["predict", "album", "-o", "out.csv"]) == 1
    assert "No space left" in capsys.readouterr().err and Path("out.csv").read_text() == "old"
    main(["predict", "album", "-o", "out.csv"])
    assert Path("out.csv").read_text() == Path("whole.csv").read_text()


@pytest.fixture
def format_1(album):
    """A function that lays out what version 0.2.0 left when it was stopped after a.jpg, b.jpg, c.png and k.mp4."""

    def lay_out(form):
        stored = ROOT / "tests" / "stored" / "unfinished-0.2.0" / form
        shutil.copytree(stored, ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
        with closing(sqlite3.connect(f"out.{form}.unfinished/.progress.sqlite")) as database, database:
            database.execute("UPDATE run SET command = replace(command, '/tmp/study', ?)", [str(Path.cwd())])
            # As if those were the weights that began it.
            database.execute(
                "UPDATE run SET command = json_set(command, '$.weights', ?)", [open_checkpoint(DEFAULT_MODEL).digest()]
            )
        return ["predict", "album", "-o", f"out.{form}"]

    return lay_out


@pytest.mark.parametrize("form", READERS)
def test_a_run_begun_by_0_2_0_goes_on(album, format_1, monkeypatch, capsys, form):
    command = format_1(form)
    time.sleep(0.02)  # the file system's clock is coarse
    Image.fromarray(busts()[1]).save(album / "b.jpg")
    assert interrupted(monkeypatch, command, 1)[0] == 130 and Path(f"out.{form}").read_text() == "old"
    assert interrupted(monkeypatch, command, 99) == (1, 11) and "Going on" in capsys.readouterr().err  # not a.jpg
    main(["predict", "album", "-o", f"whole.{form}"])
    rows, whole = READERS[form](f"out.{form}"), READERS[form](f"whole.{form}")
    assert rows[["source", "label"]].equals(whole[["source", "label"]]) and set(rows) == set(whole)
    assert names() == ["album", f"out.{form}", f"whole.{form}"]


def test_giving_up_a_run_of_0_2_0_puts_back_the_file_that_it_displaced(format_1, monkeypatch, capsys):
    command = [*format_1("csv"), "-m", "gap_svm.fer2013"]
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert interrupted(monkeypatch, [*command, "--overwrite"], 1)[0] == 130 and Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_run_that_reads_nothing_leaves_the_old_output(album, monkeypatch, name):
    Path(name).write_text("old")
    assert main(["predict", "album/d.jpg", "typo", "-o", name]) == 1
    assert interrupted(monkeypatch, ["predict", "album", "-o", name], 1)[0] == 130
    assert Path(name).read_text() == "old" and names() == ["album", name]


def test_a_folder_that_is_not_ours_is_left_alone(album, capsys):
    shutil.copytree(album, "out.csv.unfinished")
    assert main(["predict", "album", "-o", "out.csv"]) == 1
    assert "in the way" in capsys.readouterr().err and len(names("out.csv.unfinished")) == 8


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_a_file_name_that_is_not_utf8(album, monkeypatch, form):
    (album / "a.jpg").rename(album / os.fsdecode(b"a\xe9.jpg"))
    interrupted(monkeypatch, ["predict", "album", "-o", f"out.{form}"], 2)
    assert main(["predict", "album", "-o", f"out.{form}"]) == 1
    if form == "jsonl":
        rows = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
        assert len(rows) == 16 and Path(rows[0]["source"]).exists()
    else:
        rows = READERS[form](f"out.{form}")
        assert rows.label.count() == 16 and rows.source[0] == r"album/a\udce9.jpg"


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, "it finished too soon"
        time.sleep(0.02)


@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_a_killed_process_loses_and_doubles_nothing(crops, tmp_path, capsys, form):
    folder, output = many_crops(tmp_path / "faces", crops, 1500), tmp_path / f"out.{form}"
    command = ["predict", str(folder), "--cropped", "-o", str(output)]
    often = "import fer_zoo.batch.journal as j; j.SAVE_EVERY = 0.05; "
    process = subprocess.Popen([*CLI[:2], often + CLI[2], *command, "--threads", "1"])
    parts = tmp_path / f"out.{form}.unfinished"
    wait_for(lambda: len(list(parts.glob("0*"))) > 2, process)
    psutil.Process(process.pid).suspend()
    assert main(command) == 1 and "Another run is writing" in capsys.readouterr().err
    process.kill()
    process.wait()
    assert not output.exists() and len(READERS[form](next(parts.glob("0*"))))
    assert main(command) == 0 and "Going on" in capsys.readouterr().err
    assert READERS[form](output).source.tolist() == [str(path) for path in sorted(folder.iterdir())]


def test_threads_read_only_a_little_ahead_and_stop_when_told(monkeypatch):
    monkeypatch.setattr(threads, "HELD", 3)
    made = []

    def endless(job):
        while True:
            made.append(job)
            yield Done(job)

    events = threads.in_order(endless, (Job(Path(str(n))) for n in range(10**9)), 2)
    assert [next(events).job.path.name for _ in range(10)] == ["0"] * 10
    events.close()
    assert len(made) < 40


@pytest.fixture
def cluster(monkeypatch):
    """One node with two workers, on this machine, behind a token of its own."""
    pytest.importorskip("ray")
    for name, value in {"USAGE_STATS_ENABLED": "0", "AUTH_MODE": "token", "AUTH_TOKEN": secrets.token_hex()}.items():
        monkeypatch.setenv(f"RAY_{name}", value)
    port, scratch = free_port(), tempfile.mkdtemp()  # pytest's folders are too long for Ray's socket names
    monkeypatch.setenv("RAY_TMPDIR", scratch)
    options = ["--head", "--block", f"--port={port}", "--node-ip-address=127.0.0.1", "--include-dashboard=false"]
    command = [
        Path(sys.executable).with_name("ray"),
        "start",
        *options,
        "--num-cpus=2",
        "--object-store-memory=100000000",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as head:
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield f"127.0.0.1:{port}", psutil.Process(head.pid)
        finally:
            for process in psutil.Process(head.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            head.kill()
            shutil.rmtree(scratch, ignore_errors=True)


def test_ray_gives_the_same_rows_though_a_worker_is_killed(cluster, album, crops):
    address, head = cluster
    many_crops(album / "more", [np.pad(crop, 12, "edge") for crop in crops], 600)
    assert main(["predict", "album", "-o", "alone.jsonl"]) == 1
    process = subprocess.Popen([*CLI, "predict", "album", "-o", "ray.jsonl", "--ray", address], stderr=subprocess.PIPE)

    def busy_workers():
        found = []
        for child in head.children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if "FlatMap" in " ".join(child.cmdline()) else []
        return found

    wait_for(lambda: list(Path("ray.jsonl.unfinished").glob("0*")), process)
    wait_for(lambda: [worker.send_signal(signal.SIGKILL) for worker in busy_workers()[:1]], process)
    errors = process.communicate()[1].decode()
    assert process.returncode == 1 and "album/d.jpg is not an image" in errors, errors
    rows = [list(map(json.loads, Path(name).read_text().splitlines())) for name in ("ray.jsonl", "alone.jsonl")]
    assert len(rows[0]) == 616 and rows[0] == rows[1]


def test_an_address_where_no_cluster_listens_is_refused_at_once(album, capsys):
    pytest.importorskip("ray")
    assert main(["predict", "album", "--ray", f"127.0.0.1:{free_port()}", "-o", "out.csv"]) == 1
    assert "Ray at 127.0.0.1" in capsys.readouterr().err and names() == ["album"]


def test_without_the_extra_ray_says_how_to_get_it(album, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert main(["predict", "album", "--ray", "auto"]) == 1
    assert ".[ray]" in capsys.readouterr().err
