"""The expression names, their order, and the other spellings that datasets use."""

import unicodedata
from collections.abc import Sequence

from fer_models.errors import InputError

BASIC = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
ALL = (*BASIC, "contempt")

_SPELLINGS = {
    "angry": ("anger",),
    "disgust": ("disgusted",),
    "fear": ("fearful", "afraid", "scared"),
    "happy": ("happiness", "joy"),
    "sad": ("sadness",),
    "surprise": ("surprised",),
    "neutral": ("neutrality",),
    "contempt": ("contemptuous",),
}
_CANONICAL = {word: label for label, words in _SPELLINGS.items() for word in (label, *words)}


def canonical(word: str) -> str | None:
    """The label that `word` spells, in any letter case, or None."""
    return _CANONICAL.get(word.strip().casefold())


def check_labels(labels: Sequence[str]) -> tuple[str, ...]:
    """A model's classes may have any names that can be printed and told apart."""
    if isinstance(labels, str) or len(labels) < 2 or len(set(labels)) < len(labels):
        raise InputError(f"labels must be two or more different names, not {labels!r}.")
    for label in labels:
        if not isinstance(label, str) or not label.strip() or {"Cc", "Cs"} & set(map(unicodedata.category, label)):
            raise InputError(f"labels must be names with no control codes, and {label!r} is not one.")
    return tuple(map(str, labels))
