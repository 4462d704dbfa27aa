"""Draw the figures of docs/methods/ from the shipped checkpoints and the example photos.

Usage: python scripts/figures.py [MODEL...]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fer_models import Face, Recognizer, list_models
from fer_models.checkpoints.files import open_checkpoint
from fer_models.checkpoints.spec import Spec
from fer_models.faces.align import cut_faces
from fer_models.render import lay_heat

ROOT = Path(__file__).parents[1]
TILE, CAPTION = 144, 22


def row(recognizer: Recognizer, face: Face) -> Image.Image:
    why = recognizer.explain(face)
    tiles = {name: cut_faces(picture, Spec(TILE, 3))[0] for name, picture in why.pictures.items()}
    tiles[f"Heat map: {why.label}"] = lay_heat(tiles["Crop"].copy(), why.heat_map, np.eye(2, 3) * len(why.crop) / TILE)
    lines = [
        f"{group}: " + ", ".join(f"{k} {v:.2f}" for k, v in values.items()) for group, values in why.readings.items()
    ]
    font = ImageFont.load_default(13)
    width = max([len(tiles) * (TILE + 4), *(round(font.getlength(line)) + 4 for line in lines)])
    image = Image.new("RGB", (width, TILE + CAPTION * (1 + len(lines))), "white")
    pen = ImageDraw.Draw(image)
    for column, (name, tile) in enumerate(tiles.items()):
        image.paste(Image.fromarray(tile), (column * (TILE + 4), 0))
        pen.text((column * (TILE + 4) + 2, TILE + 3), name, "black", font)
    for number, line in enumerate(lines, start=1):
        pen.text((2, TILE + number * CAPTION), line, "dimgrey", font)
    return image


if __name__ == "__main__":
    faces = Recognizer(threads=1).predict(ROOT / "demo" / "examples" / "both.jpg")
    names = sys.argv[1:] or list_models(ready=True)
    first_of_each = {open_checkpoint(name).config.method: name for name in reversed(names)}
    for method, name in first_of_each.items():
        rows = [row(Recognizer(name, threads=1), face) for face in faces]
        figure = Image.new("RGB", (max(image.width for image in rows), len(rows) * rows[0].height), "white")
        for number, image in enumerate(rows):
            figure.paste(image, (0, number * image.height))
        figure.save(ROOT / "docs" / "methods" / f"{method}.jpg", quality=88)
