"""A study of photos and clips: the table, the summary and the report."""

import io
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from demo.timeline import Timeline
from fer_models import FerZooError, Recognizer, summarise
from fer_models.analysis import Reading, Table
from fer_models.faces.video import Clip
from fer_zoo.cli import main
from fer_zoo.report import media
from tests.material import EXAMPLES, ROOT, busts, encoded, scene, write_clip

SMILING, STRAIGHT = busts(120)
SIZE = (320, 160)
NOBODY, ONE, TWO = (
    scene(*placed, size=SIZE) for placed in ((), [(SMILING, 10, 20)], [(SMILING, 10, 20), (STRAIGHT, 180, 20)])
)


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("study")).mkdir()
    shutil.copy(EXAMPLES / "both.jpg", folder / "a.jpg")
    Image.fromarray(NOBODY).save(folder / "b.png")
    (folder / "c.jpg").write_text("broken")
    write_clip(folder / "interview.mp4", [NOBODY] * 2 + [ONE] * 3 + [TWO] * 5)
    (folder / "notes.txt").write_text("no picture")
    return folder


def test_every_frame_and_file_keeps_a_row(recognizer, study):
    table = recognizer.analyse(study)
    assert list(table)[:5] == ["source", "frame", "seconds", "person", "label"]
    assert list(table)[5:-3] == [*recognizer.labels, *"xywh", "score", "yaw", "pitch", "roll", "model", "error"]
    assert [Path(name).name for name in table.source[:5]] == ["a.jpg", "a.jpg", "b.png", "c.jpg", "interview.mp4"]
    assert table.label[:4].fillna("").tolist() == ["happy", "neutral", "", ""] and table.person[:2].tolist() == [1, 2]
    assert table.error.dropna().index.tolist() == [3] and set(table.model) == {recognizer.name}
    assert table.groupby("frame").label.count().tolist() == [0] * 2 + [1] * 3 + [2] * 5
    assert table[table.label.notna()][["score", "yaw", "pitch", "roll"]].notna().all(axis=None)


def test_the_command_gives_the_same_table(study):
    table = Recognizer().analyse(study, start=0.1, end=0.36, every=2)
    assert table.frame.dropna().unique().tolist() == [3, 5, 7]
    for name, read in (("r.csv", pd.read_csv), ("r.parquet", pd.read_parquet)):
        assert main(["predict", "study", "--start", "0.1", "--end", "0.36", "--every", "2", "-o", name]) == 1
        pd.testing.assert_frame_equal(read(name).astype(table.dtypes), table, atol=1e-5)
        pd.testing.assert_frame_equal(summarise(read(name)), summarise(table), check_dtype=False)


@pytest.mark.parametrize("kind", ["GIF", "TIFF", "WEBP", "PNG", "HEIF"])
def test_every_frame_or_page_is_read(recognizer, kind):
    content = encoded(Image.fromarray(NOBODY), kind, save_all=True, append_images=[Image.fromarray(ONE)], duration=100)
    table = recognizer.analyse(content)
    assert table.frame.tolist() == [0, 1] and table.label.fillna("").tolist() == ["", "happy"]
    assert recognizer.analyse(content[: len(content) * 3 // 4]).error.count() == 1


def test_sources_of_any_kind(recognizer, study):
    content = (study / "a.jpg").read_bytes()
    with (study / "interview.mp4").open("rb") as clip:
        table = recognizer.analyse([ONE, Image.fromarray(ONE), content, io.BytesIO(content), clip, "typo.jpg"])
    assert table.groupby("source", sort=False).label.count().tolist() == [1, 1, 2, 2, 13, 0]
    assert len(recognizer.analyse(ONE)) == 1 and len(recognizer.analyse(np.stack([ONE, TWO]))) == 3
    empty = recognizer.analyse([])
    assert empty.dtypes.equals(table.dtypes) and summarise(empty).empty


@pytest.mark.parametrize(
    ("argument", "value"),
    [("start", -1), ("start", "1"), ("end", 0), ("end", float("nan")), ("every", 0), ("every", 1.5), ("sources", None)],
)
def test_a_wrong_argument_is_named(recognizer, argument, value):
    with pytest.raises(FerZooError, match=argument):
        recognizer.analyse(**{"sources": ONE, argument: value})


def test_shares_are_of_time_and_agree_with_the_timeline(recognizer, tmp_path):
    clip = write_clip(tmp_path / "a.mp4", [ONE, TWO, NOBODY, TWO], times=[0, 1, 3, 3.5])
    summary, timeline = summarise(recognizer.analyse(clip)), Timeline()
    for frame in recognizer.predict_video(clip):
        timeline.add(frame)
    assert summary[["person", "frames", "seconds", "label"]].values.tolist() == [
        [1, 3, 3.5, "happy"],
        [2, 2, 2.5, "neutral"],
    ]
    assert [sum(spell.end - spell.start for spell in timeline.spells[n]) for n in (1, 2)] == pytest.approx([3.5, 2.5])


def test_a_class_may_be_named_like_a_column():
    table = Table(["error", "pain"], "mine")

    def reading(frame, seconds, label):
        face = {
            "label": label,
            "smoothed_label": label,
            "probabilities": {"error": 0.25, "pain": 0.75},
            "box": (0,) * 4,
        }
        return Reading("a.mp4", [face], frame, seconds)

    readings = [reading(0, 0, "error"), reading(1, 3, "pain"), reading(2, 3.5, "pain")]
    rows = pd.DataFrame([row for one in readings for row in table.rows(one)], columns=list(table.columns))
    assert rows.p_error.tolist() == [0.25] * 3 and not rows.error.count()
    assert summarise(rows)[["label", "p_error", "pain"]].values.tolist() == [["error", 0.75, 0.25]]


def addresses(page):
    return re.findall(r'(?:src|href|poster)="([^"#][^"]*)"', page)


def test_the_report_is_one_page_with_the_run_s_rows(study):
    (study / "a.jpg").rename(study / "<b>&.jpg")
    assert main(["predict", "study", "--report", "report", "-o", "report/r.csv"]) == 1
    page = Path("report/index.html").read_text(encoding="utf-8")
    assert all(address.startswith("data:") for address in addresses(page))
    assert "<b>&.jpg" not in page and "&lt;b&gt;&amp;.jpg" in page and "c.jpg is not an image" in page
    assert all(text in page for text in ("Person 2", "happy 100%", "distilled.ferplus", "every frame was read"))
    assert Path("report/index_files/faces.csv").read_text() == Path("report/r.csv").read_text()
    (marked,) = Path("report/index_files").glob("*.mp4")
    changed = [
        np.abs(a.astype(int) - b).max() > 60
        for (_, a), (_, b) in zip(Clip(marked), Clip(study / "interview.mp4"), strict=True)
    ]
    assert changed == [False] * 2 + [True] * 8


def test_a_large_report_keeps_its_pictures_beside_it_and_does_not_read_them_next_time(study, monkeypatch, capsys):
    monkeypatch.setattr(media, "EMBEDDED", 0)
    for _ in range(2):
        main(["predict", "study", "--report", "study/report", "--start", "0.2", "-o", "study/r.csv"])
        assert "3 files read (1 with no face), 1 could not be read, 1 passed over" in capsys.readouterr().err
    files = [
        a for a in addresses((study / "report/index.html").read_text(encoding="utf-8")) if not a.startswith("data:")
    ]
    assert len(files) == 6 and all((study / "report" / name).is_file() for name in files)


def test_a_report_replaces_only_a_report_and_only_with_a_whole_one(study, monkeypatch):
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    for folder in ("site", "study", "study/a.jpg"):
        assert main(["predict", "study/a.jpg", "--report", folder]) == 1
    assert Path("site/index.html").read_text() == "mine" and not (study / "index.html").exists()
    assert main(["predict", "study/a.jpg", "--report", "site", "--overwrite"]) == 0
    page = Path("site/index.html").read_bytes()
    assert main(["predict", "typo", "--report", "site"]) == 1 and Path("site/index.html").read_bytes() == page
    assert sorted(path.name for path in Path().iterdir()) == ["site", "study"]


def test_the_worked_example(study, capsys):
    (study / "c.jpg").unlink()
    text = (ROOT / "docs" / "study.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names)
    assert names["people"].label.tolist() == ["happy", "neutral"] * 2 and Path("faces.csv").exists()
    assert names["smiles"].tolist() == pytest.approx([1], abs=0.1)
    assert main(shlex.split(re.search(r"```sh\nfer-zoo (.*)", text)[1])) == 0
    assert Path("report/index.html").exists()
