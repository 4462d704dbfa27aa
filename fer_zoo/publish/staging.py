"""The folder in which a repository's files are put together."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub.utils import validate_repo_id

from fer_models.errors import InputError


@contextmanager
def staging(dry_run: Path | None, repo: str) -> Iterator[Path]:
    """A temporary folder or, for a dry run, one that stays."""
    validate_repo_id(repo)
    if dry_run:
        folder = dry_run / repo.partition("/")[2]
        folder.mkdir(parents=True, exist_ok=True)
        readme = folder / "README.md"
        if any(folder.iterdir()) and not (readme.is_file() and readme.read_bytes().startswith(b"---")):
            raise InputError(f"{folder} holds files that no dry run wrote. Choose another folder.")
        yield folder
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
