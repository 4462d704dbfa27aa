"""Public downloads: models, the board, and submission templates."""

import io
import zipfile
from collections.abc import Callable, Container

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from demo import zoo
from fer_models.checkpoints.files import FILES, list_models, open_checkpoint
from fer_models.checkpoints.runtime import standalone
from leaderboard import board
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.predictions import template
from leaderboard.store import Store


def _zipped(name: str) -> bytes:
    folder, content = open_checkpoint(name).folder, io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for file in FILES:
            archive.write(folder / file, f"{name}/{file}")
    return content.getvalue()


def routes(store: Store) -> list[Route]:
    # Shipped models only, and as ONNX only those without a backbone, which the server would have to download.
    small = [name for name in list_models() if not zoo.is_large(name)]
    # kind: the names it takes, the file's ending, and how the file is made
    kinds: dict[str, tuple[Container[str], str, Callable[[str], str | bytes]]] = {
        "checkpoint": (list_models(), "zip", _zipped),
        "onnx": (small, "onnx", lambda name: standalone(open_checkpoint(name))),
        "template": (BENCHMARKS, "template.csv", lambda name: template(BENCHMARKS[name].ids)),
        # Without the byte-order mark, Excel garbles names that are not ASCII.
        "board": ([*BENCHMARKS, "unseen"], "csv", lambda name: "\ufeff" + board.to_csv(board.table(store, name))),
    }

    def download(request: Request) -> Response:
        kind, name = request.path_params["kind"], request.path_params["name"]
        if kind not in kinds or name not in kinds[kind][0]:
            raise HTTPException(404)
        _, ending, make = kinds[kind]
        headers = {"Content-Disposition": f'attachment; filename="{name}.{ending}"'}
        return Response(make(name), headers=headers, media_type="application/octet-stream")

    return [Route("/download/{kind}/{name}", download)]
