"""Compare: one face through every method."""

import timeit
from collections import Counter
from functools import partial
from typing import Any

from demo import zoo
from demo.photos import Photo
from demo.server.actions import Action
from demo.tabs import looking


def values(photo: Photo, action: Action) -> dict[str, Any]:
    face = photo.faces[photo.chosen(action)]
    cards: list[dict[str, Any]] = []
    names = [name for name in zoo.names() if zoo.is_at_hand(name) or name == action.fields.get("add")]
    for name in names:
        recognizer = zoo.recognizer(name, action.tell)
        action.tell(f"Asking {zoo.title(name)}", len(cards) / len(names))
        predict = partial(recognizer.predict_crops, [face])
        verdict, milliseconds = recognizer.reread([face])[0], 1000 * timeit.timeit(predict, number=1)
        why = photo.explain(action, name, slow=True)
        heat = why and looking.heat_on_close_up(why, face)
        cards.append(verdict | {"name": name, "heat": heat, "ms": milliseconds})
    return {
        "cards": cards,
        "votes": Counter(card["label"] for card in cards).most_common(),
        "others": [name for name in zoo.names() if name not in names],
        "close_up": looking.close_up(face),
    }


def build() -> None:
    looking.build("Compare", values)
