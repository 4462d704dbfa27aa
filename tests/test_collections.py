"""`fer-zoo predict` over many files: threads, result files, kills and Ray."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image

from fer_models import Recognizer
from fer_zoo.batch import journal, threads
from fer_zoo.batch.work import Done, Job
from fer_zoo.cli import main
from scripts.serving import CLI, free_port
from tests.material import EXAMPLES, busts, scene, write_clip

READERS = {
    "csv": pd.read_csv,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "json": pd.read_json,
    "parquet": pd.read_parquet,
}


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
    assert len(rows) == 16 and rows.equals(READERS[form](f"whole.{form}"))
    assert names() == ["album", f"cut.{form}", f"whole.{form}"]


def test_every_format_holds_the_same_figures(album):
    for form in READERS:
        main(["predict", "album", "-o", f"out.{form}"])
    table, parquet, lines, whole = (READERS[form](f"out.{form}") for form in ("csv", "parquet", "jsonl", "json"))
    pd.testing.assert_frame_equal(table, parquet, check_dtype=False, atol=1e-6)
    assert lines.equals(whole) and [row["happy"] for row in lines.probabilities] == pytest.approx(parquet.happy)


def test_files_added_or_mended_before_going_on_are_read(album, monkeypatch):
    interrupted(monkeypatch, ["predict", "album", "-o", "out.csv"], 11)
    for name in ("0.jpg", "d.jpg"):
        shutil.copy(EXAMPLES / "both.jpg", album / name)
    assert main(["predict", "album", "-o", "out.csv"]) == 0
    rows = pd.read_csv("out.csv")
    assert len(rows) == 20 and not rows.duplicated(["source", "face", "frame"]).any()


def test_an_unfinished_run_is_not_lost_to_another_command_or_an_edit(album, monkeypatch, capsys):
    Path("out.csv").write_text("last year's results")
    interrupted(monkeypatch, ["predict", "album", "-o", "out.csv"], 3)
    begun = Path("out.csv").read_bytes()
    assert len(pd.read_csv("out.csv")) == 4 and Path("out.csv.unfinished/previous").read_text() == "last year's results"
    for other in (["album/a.jpg"], ["album", "-m", "gap_svm.fer2013"], ["album", "--format", "json"]):
        assert main(["predict", *other, "-o", "out.csv"]) == 1
        assert "other files or options" in capsys.readouterr().err and Path("out.csv").read_bytes() == begun
    Path("out.csv").write_bytes(edited := begun.replace(b"\n", b"\r\n"))
    assert main(["predict", "album", "-o", "out.csv"]) == 1
    assert "has changed" in capsys.readouterr().err and Path("out.csv").read_bytes() == edited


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
    count = (
        len(pd.read_parquet("out.parquet")) if form == "parquet" else Path(f"out.{form}").read_bytes().count(b"album")
    )
    assert count == 16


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
    wait_for(lambda: (output.exists() and output.stat().st_size > 40_000) or len(list(parts.glob("0*"))) > 2, process)
    psutil.Process(process.pid).suspend()
    assert main(command) == 1 and "Another run is writing" in capsys.readouterr().err
    process.kill()
    process.wait()
    assert main(command) == 0 and "Going on" in capsys.readouterr().err
    assert READERS[form](output).source.tolist() == [str(path) for path in sorted(folder.iterdir())]


def test_threads_read_only_a_little_ahead_and_stop_when_told(monkeypatch):
    monkeypatch.setattr(threads, "HELD", 3)
    made = []

    def endless(job):
        while True:
            made.append(job)
            yield Done(job, len(made))

    events = threads.in_order(endless, (Job(0, Path(str(n))) for n in range(10**9)), 2)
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

    wait_for(lambda: Path("ray.jsonl").exists() and Path("ray.jsonl").stat().st_size > 20_000, process)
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
