"""Which files a user means by a path, a folder or a pattern."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from fer_models.faces.read import MEDIA_SUFFIXES, Source, is_picture
from fer_models.storage import entries_under, is_hidden


def find(given: str | os.PathLike[str]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was only found in a folder, where it may be a stray one."""
    name = os.path.expanduser(given)  # noqa: PTH111 (Path's own raises for a file named ~draft.jpg)
    pattern = not os.path.lexists(name) and {"*", "?"} & set(name)  # Windows' shells leave these to the program
    matches = sorted(glob.glob(name.replace("[", "[[]"))) if pattern else []  # noqa: PTH207
    for path in map(Path, matches or [name]):
        if os.path.isdir(path) and not all(map(is_stray, entries_under(path))):  # noqa: PTH112 (never raises)
            yield from ((entry, True) for entry in entries_under(path))
        else:
            yield path, False


def is_stray(path: Path) -> bool:
    """Hidden, or no photo or clip by either its name or its content. What can't be opened may be one."""
    if is_hidden(path):
        return True
    try:
        if not path.is_file():
            return path.exists() and not path.is_dir()
        if path.suffix.lower() in MEDIA_SUFFIXES or is_picture(path):
            return False
    except OSError:
        return False
    from fer_models.faces.video import is_video  # photos need no FFmpeg

    return not is_video(Source(path, str(path)))
