"""The lines of code that use a checkpoint, for model cards and the app's downloads."""

from collections.abc import Sequence


def with_package(model: str) -> str:
    return f'''from fer_models import Recognizer

for face in Recognizer("{model}").predict("photo.jpg"):
    print(face.box, face.label, face.probabilities)
'''


def with_onnx_runtime(file: str, labels: Sequence[str]) -> str:
    return f'''import numpy as np
import onnxruntime
from PIL import Image

# face.jpg holds one face, cut from the brow to the chin
crop = np.float32(Image.open("face.jpg").convert("L").resize((48, 48))) / 255
session = onnxruntime.InferenceSession("{file}")
probabilities = session.run(None, {{"crops": crop[None, None]}})[0][0]
print("{" ".join(labels)}".split()[probabilities.argmax()])
'''
