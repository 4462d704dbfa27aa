"""What holds the repository together. `lint-imports` checks the layers."""

import re
import subprocess
import sys
import zipfile

from fer_zoo.publish.space import PACKAGES
from tests.material import ROOT


def test_the_library_has_at_most_eight_files_at_its_top():
    assert 0 < len(list((ROOT / "fer_models").glob("*.py"))) <= 8


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    packed = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    files = [path for package in PACKAGES for path in (ROOT / package).rglob("*.*") if path.is_file()]
    wanted = {path.relative_to(ROOT).as_posix() for path in files if "__pycache__" not in path.parts}
    assert "demo/static/style.css" in wanted and wanted <= packed


def test_links_between_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)
