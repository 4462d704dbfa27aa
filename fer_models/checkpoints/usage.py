"""The lines of code that use a checkpoint, for model cards and the app's downloads."""

from collections.abc import Sequence

from fer_models.checkpoints.spec import Spec


def with_package(model: str) -> str:
    return f'''from fer_models import Recognizer

for face in Recognizer("{model}").predict("photo.jpg"):
    print(face.box, face.label, face.probabilities)
'''


def with_onnx_runtime(file: str, labels: Sequence[str], spec: Spec | None = None) -> str:
    spec = spec or Spec()
    mode, axes = ("L", "[None, None]") if spec.channels == 1 else ("RGB", ".transpose(2, 0, 1)[None]")
    return f'''import numpy as np
import onnxruntime
from PIL import Image

# face.jpg holds one face, cut from the brow to the chin
crop = np.float32(Image.open("face.jpg").convert("{mode}").resize(({spec.size}, {spec.size}))) / 255
session = onnxruntime.InferenceSession("{file}")
probabilities = session.run(None, {{"crops": crop{axes}}})[0][0]
labels = {list(labels)!r}
print(labels[probabilities.argmax()])
'''
