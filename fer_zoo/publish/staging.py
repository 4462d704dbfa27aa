"""Where a repository's files are put together, and what they may replace."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi
from huggingface_hub.utils import validate_repo_id

from fer_models.errors import InputError
from fer_models.storage import check_output, writing_folder

_IN_A_NEW_REPOSITORY = {".gitattributes", "README.md"}
_IN_OUR_READMES = (b"\nlibrary_name: fer-zoo\n", b"`fer-zoo publish space` replaces edits")


@dataclass(frozen=True)
class Target:
    """Whose account it goes to, or the folder that stands in for it."""

    owner: str
    dry_run: Path | None = None
    overwrite: bool = False

    @contextmanager
    def staging(self, repo: str) -> Iterator[Path]:
        """An empty folder. In a dry run it takes the place of `place(repo)`, whole, when the block ends."""
        validate_repo_id(repo)
        if place := self.place(repo):
            check_output(place, overwrite=self.overwrite or _is_dry_run(place))
            with writing_folder(place) as folder:
                yield folder
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)

    def place(self, repo: str) -> Path | None:
        return self.dry_run and self.dry_run / repo.partition("/")[2]

    def check_repository(self, api: HfApi, repo: str, repo_type: str, ours: str) -> None:
        """Refuse one that holds other work. `ours` is a file that every earlier publication has."""
        if self.overwrite or not api.repo_exists(repo, repo_type=repo_type):
            return
        files = set(api.list_repo_files(repo, repo_type=repo_type))
        if ours not in files and files - _IN_A_NEW_REPOSITORY:
            raise InputError(f"{repo} holds files that fer-zoo did not publish. Add --overwrite to publish over them.")


def _is_dry_run(folder: Path) -> bool:
    """A clone of what was published has the same files, but may have someone's edits."""
    readme = folder / "README.md"
    text = readme.read_bytes() if readme.is_file() else b""
    return text.startswith(b"---") and any(mark in text for mark in _IN_OUR_READMES) and not (folder / ".git").exists()
