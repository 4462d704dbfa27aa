"""Reading an ONNX file as an editable message, without importing the `onnx` package.

That import takes half a second, nearly all of it to register number types that these graphs don't use,
and would be the largest part of a first prediction. So only its generated protobuf module is run.
"""

import importlib.metadata
import runpy
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import ModelProto

_messages = runpy.run_path(str(importlib.metadata.distribution("onnx").locate_file("onnx/onnx_ml_pb2.py")))


def read_model(path: Path) -> "ModelProto":
    return _messages["ModelProto"].FromString(path.read_bytes())
