"""The wheel, in an environment that has its base dependencies and nothing else."""

import json
import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

from fer_models import list_models
from scripts import serving
from tests.app.visiting import choose, open_tab, shown, two_people
from tests.material import EXAMPLES, ROOT, write_clip

PHOTO = EXAMPLES / "eileen_collins.jpg"


def needed(lines, extras=(), found=None):
    """The installed distributions that these requirements bring in."""
    found = {} if found is None else found
    for wanted in map(Requirement, lines):
        applies = not wanted.marker or any(wanted.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and (key := (wanted.name.lower(), *sorted(wanted.extras))) not in found:
            found[key] = metadata.distribution(wanted.name)
            needed(found[key].requires or (), wanted.extras, found)
    return found


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Its packages are links to this environment's, so nothing is downloaded."""
    root = tmp_path_factory.mktemp("base")
    venv.create(root, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": root, "platbase": root})
    site, project = Path(paths["purelib"]), tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for distribution in needed(project["dependencies"]).values():
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(distribution.locate_file(top))
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", root], cwd=ROOT, check=True)
    zipfile.ZipFile(next(root.glob("*.whl"))).extractall(site)
    return [str(Path(paths["scripts"], "python")), "-E"]


@pytest.fixture
def run(python, tmp_path):
    def started(*arguments, status=0):
        done = subprocess.run([*python, *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stderr if status else done.stdout

    return started


def test_it_lacks_the_large_packages_and_explains_with_every_model(run):
    code = f"""
from importlib.util import find_spec
from fer_models import Recognizer

print([name for name in ("torch", "timm", "onnxscript", "sklearn", "scipy", "pyarrow") if find_spec(name)])
for name in {list_models(ready=True)}:
    recognizer = Recognizer(name, threads=1)
    (face,) = recognizer.predict({str(PHOTO)!r})
    print(face.label, recognizer.explain(face).heat_map.max() > 0)
"""
    assert run("-c", code).splitlines() == ["[]", *["happy True"] * len(list_models(ready=True))]


def test_the_commands(run, tmp_path):
    command = serving.CLI[1:]
    clip = write_clip(tmp_path / "two.mp4", two_people(4))
    rows = json.loads(run(*command, "predict", PHOTO, clip, "--format", "json"))
    assert rows[0]["label"] == "happy" and {row.get("person") for row in rows[1:]} == {1, 2}
    run(*command, "export", "gap_svm.fer2013", "-o", "model.onnx")
    assert (tmp_path / "model.onnx").stat().st_size > 100_000
    assert "no attention" in run(*command, "leaderboard", "--ablations")
    assert "[train]" in run(*command, "train", "gap_svm", status=1)
    assert "[parquet]" in run(*command, "predict", PHOTO, "-o", "rows.parquet", status=1)
    assert "staged" in run(*command, "publish", "models", "gap_svm.fer2013", "--owner", "owner", "--dry-run")


def test_every_tab_and_a_submission(python, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(serving, "CLI", [*python, *serving.CLI[1:]])
    with serving.serving(tmp_path) as app:
        page = visit(app)
        choose(page, "a photo", PHOTO)
        expect(page.get_by_role("img", name="Heat map for happy").first).to_be_visible()
        for tab, sign in (("Compare", ".fz-card"), ("Neutralise", ".fz-slider"), ("Papers", ".fz-variants")):
            open_tab(page, tab)
            expect(shown(page, sign).first).to_be_visible()
        open_tab(page, "Live")
        page.get_by_role("button", name="Start the camera").click()
        expect(page.locator(".fz-who")).to_contain_text("happy")
        open_tab(page, "Video")
        choose(page, "a clip", write_clip(tmp_path / "two.mp4", two_people(12)))
        expect(page.locator(".fz-person")).to_have_count(2)
        open_tab(page, "Submit")
        choose(page, "a CSV", {"name": "p.csv", "mimeType": "text/csv", "buffer": serving.predictions_csv(wrong=359)})
        page.get_by_label("Name", exact=True).fill("Light")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="See it on the board").click()
        expect(page.locator("#board")).to_contain_text("90.00")
        open_tab(page, "About")
        expect(page.locator(".fz-about")).to_be_visible()
    assert "Traceback" not in app.log(), app.log()
