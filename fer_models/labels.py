"""The expression names, their order, and the other spellings that datasets use."""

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
