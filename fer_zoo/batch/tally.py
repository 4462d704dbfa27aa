"""What became of each file, for the closing line and the exit status."""

from collections import Counter
from dataclasses import dataclass, field

from fer_models.analysis import Reading
from fer_models.storage import is_hidden
from fer_zoo.batch.work import Done, Event


def counted(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


@dataclass
class Tally:
    whole: int = 0
    faceless: int = 0  # of those read whole
    in_part: int = 0
    unread: int = 0
    faces: int = 0
    strays: Counter[str] = field(default_factory=Counter)  # by ending
    _frames: int = 0  # these three are of the file in hand
    _faces: int = 0
    _error: str | None = None

    def add(self, event: Event) -> str | None:
        """Count it and, at a file's end, return what the user should be told about that file."""
        if isinstance(event, Reading):
            self._frames, self._faces = self._frames + (not event.error), self._faces + len(event.faces)
            self._error = event.error
            return None
        frames, faces, error = self._frames, self._faces, self._error
        self._frames, self._faces, self._error, self.faces = 0, 0, None, self.faces + faces
        return self._file(event, frames, faces, error)

    def _file(self, done: Done, frames: int, faces: int, error: str | None) -> str | None:
        path = done.job.path
        if error:
            self.in_part, self.unread = self.in_part + bool(frames), self.unread + (not frames)
            return f"fer-zoo: {error}"
        if not frames:
            self.strays["hidden" if is_hidden(path) else path.suffix.lower() or "no ending"] += 1
            return None
        self.whole, self.faceless = self.whole + 1, self.faceless + (not faces)
        return None if faces else f"No face found in {path}."

    @property
    def failed(self) -> bool:
        return bool(self.in_part or self.unread)

    def __str__(self) -> str:
        kinds = [kind for kind, _ in self.strays.most_common(6)]
        kinds[5:] = ["…"] * len(kinds[5:])
        parts = {
            f"{counted(self.whole, 'file')} read" + f" ({self.faceless:,} with no face)" * bool(self.faceless): True,
            f"{self.in_part:,} read only in part": self.in_part,
            f"{self.unread:,} could not be read": self.unread,
            f"{self.strays.total():,} passed over as no photo or clip ({', '.join(kinds)})": self.strays,
        }
        return f"{', '.join(part for part, shown in parts.items() if shown)}; {counted(self.faces, 'face')}."
