import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from fer_models.errors import FerZooError, InputError
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.predictions import parse
from leaderboard.results import Entry, Runtime
from leaderboard.store import Store
from leaderboard.submit import DAILY_LIMIT, describe, receipt, rescore, submit, withdraw
from scripts.serving import predictions_csv

STORED = Path(__file__).parent / "stored"


def send(name, wrong=0, owner="", benchmark="fer2013", **described):
    return submit(Store(), predictions_csv(wrong), benchmark, describe(name, **described), owner)


def scored():
    return [row for row in board.rows(board.results(Store(), "fer2013")) if row["tier"] == "scored"]


def test_ranking_within_the_tier(made_up_fer2013):
    made_up_fer2013()
    for name, wrong in (("far", 900), ("best", 0), ("close", 3), ("twin", 3)):
        send(name, wrong)
    rows = [(row["name"], row["rank"], row["accuracy"], board.beats_next(row), row["next"]) for row in scored()]
    assert rows == [
        ("best", 1, 100, "too close", "close"),
        ("close", 2, 99.92, "yes", "far"),
        ("twin", 2, 99.92, "yes", "far"),
        ("far", 4, 74.92, "", None),
    ]


def test_pending_until_the_key_arrives(made_up_fer2013):
    assert receipt(send("early", 359))["status"] == "pending"
    assert scored() == []
    made_up_fer2013()
    assert [row["accuracy"] for row in scored()] == [90]
    assert rescore(Store(), everything=True) == 1


def test_an_exported_key_scores_without_the_pictures(made_up_fer2013, home):
    made_up_fer2013()
    key = BENCHMARKS["fer2013"].export_key()
    shutil.rmtree(home / "datasets")
    (home / "keys").mkdir()
    (home / "keys" / "fer2013.json").write_bytes(key)
    assert send("mine", 359).accuracy == 90


@pytest.mark.parametrize("name", ["distilled.ferplus", "Distilled FERplus", "dіstilled.ferplus", "ｆｅｒ", "EmoNeXt"])
def test_nobody_poses_as_a_built_in_entry(name):
    with pytest.raises(InputError, match="built-in"):
        send(name)


def test_nobody_replaces_or_poses_as_another(made_up_fer2013):
    made_up_fer2013()
    send("Net", owner="one")
    with pytest.raises(InputError, match="someone else"):
        send("n.e.t", 900, "two", "fer2013-blur")
    with pytest.raises(InputError, match="already has an entry"):
        send("net", 900, "one")
    send("Net", 900, "one", "fer2013-blur")
    assert [(row["owner"], row["accuracy"]) for row in scored()] == [("one", 100)]


@pytest.mark.parametrize(
    "fields",
    [
        *({"name": name} for name in (" ", "\u200c", "a\u202eb", "x" * 81)),
        {"link": "javascript:x"},
        *({"runtime_ms": time} for time in ("nan", 0, -1, 1e-9, 1e308)),
        {"runtime_ms": 1e308, "reference_ms": 1e-308},
        {"runtime_ms": 2, "reference_ms": 1e9},
        {"reference_ms": 20},
    ],
)
def test_bad_descriptions(fields):
    with pytest.raises(InputError):
        describe(**{"name": "fine"} | fields)


def test_a_persian_name_keeps_its_non_joiner_but_poses_as_nobody():
    name = "\u0686\u0647\u0631\u0647\u200c\u062e\u0648\u0627\u0646"
    assert send(name).entry.name == name
    with pytest.raises(InputError, match="already has an entry"):
        send(name.replace("\u200c", ""))
    with pytest.raises(InputError, match="built-in"):
        send("f\u200cer")


def test_hardware_is_kept_with_no_time(made_up_fer2013):
    made_up_fer2013()
    send("untimed", hardware="A phone")
    assert [(row["hardware"], row["one_face_ms"]) for row in scored()] == [("A phone", None)]


@pytest.mark.parametrize(
    ("content", "file_name"),
    [
        (predictions_csv(9), "mine.ferplus@fer2013 (1).csv"),
        (predictions_csv(9), "fer2013.template.csv"),
        (b"# benchmark: fer2013\n" + predictions_csv(9), "a.csv"),
        (parse(predictions_csv(9), 3589).to_csv("fer2013").encode(), "a.csv"),
    ],
    ids=["evaluate's name", "a template's name", "title", "column"],
)
def test_a_file_that_names_another_benchmark(content, file_name):
    with pytest.raises(InputError, match="is for fer2013, but it was sent to fer2013-blur"):
        submit(Store(), content, "fer2013-blur", describe("mine"), file_name=file_name)
    for same_pictures in ("fer2013", "fer2013-clean", "ferplus"):
        assert submit(Store(), content, same_pictures, describe("mine"), file_name=file_name).id


def test_a_models_name_is_not_taken_for_a_benchmarks():
    for name in ("mine.fer2013@fer2013-blur.csv", "trained_on_fer2013.csv"):
        assert submit(Store(), predictions_csv(), "fer2013-blur", describe(name), file_name=name).id


def test_a_twin_on_other_pictures_is_refused_even_while_pending():
    send("honest", 900)
    with pytest.raises(InputError, match="very answers of 'honest' on fer2013, but fer2013-blur"):
        send("renamed", 900, benchmark="fer2013-blur")
    assert send("honest", 901, benchmark="fer2013-blur").id
    always_happy = BENCHMARKS["fer2013"].template().replace(",\n", ",happy\n").encode()
    for benchmark in ("fer2013", "fer2013-dark"):
        assert submit(Store(), always_happy, benchmark, describe("baseline")).id


def test_a_built_in_entrys_twin_is_refused(made_up_fer2013, monkeypatch):
    made_up_fer2013()
    built_in = withdraw(Store(), send("built in", 900).id)
    monkeypatch.setattr("leaderboard.submit.shipped_results", lambda: [built_in])
    with pytest.raises(InputError, match="very answers of 'built in'"):
        send("copy", 900, benchmark="fer2013-noise")


def test_a_bucket_that_refuses_to_reopen_a_file(made_up_fer2013, home):
    """An audit hook sees every open, whichever library makes it, and can't be removed: hence the subprocess."""
    made_up_fer2013()
    code = """if True:
        import errno, os, sys
        written = set()
        def bucket(event, args):
            if event == "open" and str(args[0]).startswith(os.environ["FER_ZOO_HOME"]) and args[2] & 3:
                if args[0] in written or os.path.exists(args[0]) or args[2] & os.O_RDWR:
                    raise OSError(errno.EPERM, "Operation not permitted")
                written.add(args[0])
        sys.addaudithook(bucket)
        from tests.test_submissions import Store, send, withdraw
        send("kept")
        withdraw(Store(), send("gone", 5).id)
        assert len(written) == 3
    """
    subprocess.run([sys.executable, "-c", code], cwd=STORED.parents[1], check=True)
    assert [row["name"] for row in scored()] == ["kept"]
    assert [path.suffix for path in (home / "submissions").iterdir()] == [".jsonl"] * 2


def test_an_absurd_time_that_is_already_stored_has_no_ratio(made_up_fer2013):
    made_up_fer2013()
    submit(
        Store(),
        predictions_csv(),
        "fer2013",
        Entry(name="old", runtime=Runtime(one_face_ms=1e308, reference_ms=1e-308)),
    )
    assert json.loads(json.dumps(scored(), allow_nan=False))[0]["runtime_ratio"] is None


def test_daily_limit_counts_withdrawn_entries_too():
    for n in range(DAILY_LIMIT):
        withdraw(Store(), send(f"try {n}", owner="one").id)
    with pytest.raises(InputError, match="24 hours"):
        send("one more", owner="one")
    assert send("one more", owner="two").id


def test_withdrawing(made_up_fer2013):
    made_up_fer2013()
    withdraw(Store(), send("gone").id)
    assert scored() == []
    with pytest.raises(InputError, match="no submission"):
        withdraw(Store(), "../gone")


def test_names_stay_text_in_the_csv(made_up_fer2013, home):
    made_up_fer2013()
    send("=cmd|'/c calc'!A1", training_data="@SUM(1)")
    send("../../escape")
    text = board.to_csv(scored())
    assert ",'=cmd" in text and ",'@SUM" in text
    assert len(list((home / "submissions").glob("*.jsonl"))) == 2


def test_fifty_at_once(made_up_fer2013):
    made_up_fer2013()

    def attempt(n):
        try:
            return send(f"model {n}" if n < 50 else "contested", n).entry.name
        except InputError:
            return None

    with ThreadPoolExecutor(60) as pool:
        accepted = list(filter(None, pool.map(attempt, range(60))))
    assert len(accepted) == 51 and sorted(row["name"] for row in scored()) == sorted(accepted)


def test_a_kill_in_mid_write_loses_nothing_else(made_up_fer2013):
    made_up_fer2013()
    send("before")
    code = (
        "import os; os.fsync = lambda fd: (os.ftruncate(fd, 99), os._exit(9)); "
        "from tests.test_submissions import send; send('killed')"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=STORED.parents[1]).returncode == 9
    send("after")
    assert [row["name"] for row in scored()] == ["before", "after"]


def test_a_full_disk_loses_nothing_else(made_up_fer2013, monkeypatch, home):
    send("pending")
    made_up_fer2013()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(FerZooError, match="Nothing was stored: No space"):
            send("refused")
        assert scored() == []  # the page still loads, though the pending entry can't be updated
    assert [row["name"] for row in scored()] == ["pending"]
    assert not list(home.rglob("*.part*"))


@pytest.mark.parametrize("content", [b"", b"\xff\x00", b'{"format": 1}', b"[]", b'{"format": 2}'])
def test_a_corrupt_file_is_passed_over_and_left_alone(made_up_fer2013, home, content):
    made_up_fer2013()
    send("sound")
    (home / "submissions" / "bad.jsonl").write_bytes(content)
    assert [row["name"] for row in scored()] == ["sound"]
    assert (home / "submissions" / "bad.jsonl").read_bytes() == content


def test_a_format_1_submission_still_opens(made_up_fer2013, home):
    shutil.copytree(STORED / "submissions", home / "submissions")
    made_up_fer2013()
    assert [(row["name"], row["owner"], row["accuracy"], row["one_face_ms"]) for row in scored()] == [
        ("kept", "one", 90, 2)
    ]
