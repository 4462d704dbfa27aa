"""Files, or the steps of one clip, side by side. Decoding and both networks release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from queue import Empty, Queue

AHEAD = 4  # files begun, for each thread
HELD = 2000  # rows of one file that wait for their turn; a clip with more pauses
STEPS_AHEAD = 4  # frames


def cores() -> int:
    from joblib import cpu_count  # slow to import; unlike os.cpu_count, it knows a container's share

    return cpu_count()


def ahead[Event](events: Generator[Event]) -> Generator[Event]:
    """The same events, made in a thread of their own while the last few are being used."""
    with closing(events), ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, events, None) for _ in range(STEPS_AHEAD))
        while (event := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, events, None))
            yield event


def in_order[Job, Event](
    work: Callable[[Job], Iterator[Event]],
    jobs: Iterable[Job],
    threads: int,
    rows: Callable[[Event], int] = lambda _: 1,
) -> Generator[Event]:
    """The events that one thread would give, in the same order. `rows` says how large one is."""
    if threads == 1:
        yield from (event for job in jobs for event in work(job))
        return
    begun: deque[tuple[Future[None], Queue[Event | None]]] = deque()
    stopping = threading.Event()

    def fill(job: Job, events: Queue[Event | None]) -> None:
        try:
            for event in work(job):
                if stopping.is_set():
                    break
                events.maxsize = max(2, HELD // max(1, rows(event)))  # a crowd's frames are large
                events.put(event)
        finally:
            events.put(None)

    def oldest() -> Iterator[Event]:
        task, events = begun[0]
        while (event := events.get()) is not None:
            yield event
        task.result()
        begun.popleft()

    with ThreadPoolExecutor(threads) as pool:
        try:
            for job in jobs:
                events: Queue[Event | None] = Queue(HELD)
                begun.append((pool.submit(fill, job, events), events))
                if len(begun) >= AHEAD * threads:
                    yield from oldest()
            while begun:
                yield from oldest()
        finally:
            stopping.set()
            for task, events in begun:
                task.cancel()
                with suppress(Empty):  # make room, so that a paused clip wakes and sees the flag
                    while True:
                        events.get_nowait()
