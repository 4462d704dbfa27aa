"""What holds the repository together."""

import ast
import re
import subprocess
import sys
import zipfile

import pytest

from tests.material import ROOT


@pytest.mark.parametrize(
    ("package", "barred"), [("fer_models", {"leaderboard", "demo", "gradio"}), ("leaderboard", {"demo", "gradio"})]
)
def test_imports_run_one_way(package, barred):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                assert not barred & {name.partition(".")[0] for name in imported}, path


def test_the_wheel_holds_everything_but_code_too(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    patterns = ["fer_models/weights/*/*", "leaderboard/results/*", "demo/static/*", "demo/templates/*", "demo/*/*.jpg"]
    for pattern in [*patterns, "fer_zoo/publish/card.md", "leaderboard/papers/results/*"]:
        wanted = {path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern)}
        assert wanted and wanted <= packed


def test_links_between_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)
