"""Files on a Ray cluster, whose workers need fer-zoo installed and the files at the same paths."""

import logging
import os
import pickle
import socket
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import chdir, nullcontext
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from fer_models import Recognizer
from fer_models.errors import FerZooError
from fer_zoo.batch.work import Event, Job

FILES_A_TASK = 256  # at most; a small collection is cut finer, so that every worker has some

Work = Callable[[Recognizer, Job], Iterator[Event]]


@cache
def _recognizer(model: str) -> Recognizer:
    return Recognizer(model, threads=1)


def _task(row: dict[str, bytes], model: str, work: Work, folder: Path) -> Iterator[dict[str, bytes]]:
    """Ray runs it again if its worker dies. The rows are the same each time, so none is lost or doubled."""
    with chdir(folder) if folder.is_dir() else nullcontext():
        for job in pickle.loads(row["jobs"]):
            events = work(_recognizer(model), job)
            while some := list(islice(events, 1000)):
                yield {"events": pickle.dumps(some)}


def on_ray(address: str, model: str, work: Work, jobs: Iterable[Job], count: int) -> Generator[Event]:
    """The events that one process would give, in the same order."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
        import ray.data
    except ImportError as error:
        raise FerZooError('--ray needs the ray extra. In your clone of fer-zoo: pip install ".[ray]"') from error

    waiting = iter(jobs)
    size = max(1, min(FILES_A_TASK, count // 64))
    tasks = [{"jobs": pickle.dumps(some)} for some in iter(lambda: list(islice(waiting, size)), [])]
    if not tasks:
        return
    own: dict[str, Any] = {"include_dashboard": False} if address == "local" else {}
    try:
        if (head := urlsplit(address if "//" in address else f"//{address}")).port:
            socket.create_connection((head.hostname, head.port), timeout=10).close()  # Ray would retry for minutes
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order, context.enable_progress_bars = True, False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        task = partial(_task, model=model, work=work, folder=Path.cwd())
        for row in ray.data.from_items(tasks, override_num_blocks=len(tasks)).flat_map(task).iter_rows():
            yield from pickle.loads(row["events"])  # from the cluster that the user named, which Ray trusts anyway
    except (OSError, ValueError, ray.exceptions.RayError) as error:
        raise FerZooError(f"Ray at {address}: {error}") from error
    finally:
        ray.shutdown()
