import errno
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
    rows = [(row["name"], row["rank"], row["accuracy"], board.beats_next(row)) for row in scored()]
    assert rows == [
        ("best", 1, 100, "too close"),
        ("close", 2, 99.92, "too close"),
        ("twin", 2, 99.92, "yes"),
        ("far", 4, 74.92, ""),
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
    "fields", [{"name": " "}, {"name": "a\u202eb"}, {"name": "x" * 81}, {"link": "javascript:x"}, {"runtime_ms": "nan"}]
)
def test_bad_descriptions(fields):
    with pytest.raises(InputError):
        describe(**{"name": "fine"} | fields)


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
