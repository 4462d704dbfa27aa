"""The plain HTTP API, for `curl` and any language."""

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from demo import photos, zoo
from demo.server.guard import refuse
from demo.server.visitors import CALLS, Busy
from fer_models import FerZooError
from fer_models.errors import InputError


async def _predict(request: Request) -> Response:
    query, image = request.query_params, await request.body()
    try:
        if unknown := query.keys() - {"model", "source"}:
            raise InputError(f"There is no parameter '{min(unknown)}'. There are model and source.")
        if not image or request.headers.get("content-type", "").startswith("multipart/"):
            raise InputError("Send the image itself as the body, as `curl --data-binary @photo.jpg` does.")
        return JSONResponse(
            await CALLS.run(request, photos.records, image, query.get("source", ""), query.get("model"))
        )
    except FerZooError as error:
        return refuse(error, 429 if isinstance(error, Busy) else 400 if isinstance(error, InputError) else 503)


async def _health(_: Request) -> Response:
    try:
        return JSONResponse({"model": zoo.default(), "detector": await run_in_threadpool(zoo.detector)})
    except FerZooError as error:
        return refuse(error, 503)


ROUTES = [Route("/v1/predict", _predict, methods=["POST"]), Route("/health", _health)]
