"""The folder in which a repository's files are put together."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub.utils import validate_repo_id


@contextmanager
def staging(dry_run: Path | None, repo: str) -> Iterator[Path]:
    """A temporary folder or, for a dry run, one that stays."""
    validate_repo_id(repo)
    if dry_run:
        folder = dry_run / repo.partition("/")[2]
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
