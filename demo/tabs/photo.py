"""Photo: numbered faces and, for the chosen one, its probabilities, heat map and the method's pictures."""

from typing import Any

from demo import zoo
from demo.photos import Photo
from demo.server.actions import Action
from demo.tabs import looking


def values(photo: Photo, action: Action) -> dict[str, Any]:
    model = action.fields.get("model") or zoo.default()
    recognizer, face = zoo.recognizer(model, action.tell), photo.faces[photo.chosen(action)]
    if model not in photo.verdicts:
        photo.verdicts[model] = recognizer.reread(photo.faces)
    label = action.fields["label"] if action.fields.get("label") in recognizer.labels else None
    why = photo.explain(action, model, label, zoo.is_large(model))
    return {
        "model": model,
        "verdicts": photo.verdicts[model],
        "label": label or photo.verdicts[model][photo.chosen(action)]["label"],
        "why": why,
        "close_up": looking.close_up(face),
        "on_photo": why and looking.heat(why),
        "on_close_up": why and looking.heat_on_close_up(why, face),
    }


def build() -> None:
    looking.build("Photo", values, method=True)
