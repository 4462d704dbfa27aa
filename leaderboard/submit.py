"""The rules for submissions. Only predictions are taken: nothing that a submitter sends is run."""

import logging
import math
import re
import time
import unicodedata
import zlib
from functools import lru_cache

from pydantic import ValidationError

from fer_models.errors import FerZooError, InputError
from leaderboard.benchmarks import BENCHMARKS, Benchmark, get_benchmark
from leaderboard.metrics import score
from leaderboard.predictions import Predictions, parse
from leaderboard.results import Entry, Result, Runtime, shipped_results
from leaderboard.store import Store, Upload

DAILY_LIMIT = 20  # for each signed-in account
_LOOKALIKES = str.maketrans("аеорсухіјѕԁкмтвнαεορτικνυ01i", "aeopcyxljsdkmtbhaeoptlkvuoll")

log = logging.getLogger(__name__)


def describe(
    name: str,
    link: str = "",
    training_data: str = "",
    runtime_ms: float | str | None = None,
    reference_ms: float | str | None = None,
    hardware: str = "",
) -> Entry:
    """Check what a submitter says about their model."""
    name, link = _text(name, "name", 80), _text(link, "link", 300)
    if not _skeleton(name):
        raise InputError("The entry needs a name with a letter or a digit in it.")
    if link and not re.fullmatch(r"https?://\S+", link, re.IGNORECASE):
        raise InputError("The link must be a web address that starts with http:// or https://.")
    runtime = None
    if runtime_ms:
        try:
            times = {"one_face_ms": runtime_ms, "reference_ms": reference_ms or None}
            runtime = Runtime.model_validate(times | {"hardware": _text(hardware, "hardware", 80)})
        except ValidationError as error:
            raise InputError("Times must be positive numbers of milliseconds, such as 2.5.") from error
    return Entry(name=name, link=link, training_data=_text(training_data, "training data", 200), runtime=runtime)


def _text(text: str | None, what: str, longest: int) -> str:
    text = " ".join(str(text or "").split())
    if len(text) > longest:
        raise InputError(f"The {what} is longer than {longest} characters.")
    if not text.isprintable():
        raise InputError(f"The {what} holds invisible or control characters.")
    return text


@lru_cache(100_000)
def _skeleton(name: str) -> str:
    """What is left of a name without the differences that a reader would overlook."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold().translate(_LOOKALIKES)))


def submit(
    store: Store, content: bytes, benchmark: str, entry: Entry, owner: str = "", label_order: str = ""
) -> Result:
    """Score and keep a predictions file; without the answer key it is kept with no metrics, as pending.

    `owner` is the signed-in account, where there are accounts.
    """
    target = get_benchmark(benchmark)
    result = Result(tier="scored", benchmark=target.name, entry=entry, owner=owner)
    result = _scored(result, parse(content, target.ids, label_order), target)
    upload = Upload.pack(content, label_order)
    with store.changing():
        _check_allowed(store, result)
        return store.add(result, upload)


def _check_allowed(store: Store, new: Result) -> None:
    submissions, name = store.submissions(), _skeleton(new.entry.name)
    if any(_skeleton(result.entry.name) == name for result in shipped_results()):
        raise InputError(f"'{new.entry.name}' is too like the name of a built-in entry. Choose another.")
    for result in (submission.result for submission in submissions if not submission.withdrawn):
        if result.owner != new.owner and _skeleton(result.entry.name) == name:
            raise InputError(f"'{new.entry.name}' is too like the name of someone else's entry. Choose another.")
        if result.benchmark == new.benchmark and result.entry.name.casefold() == new.entry.name.casefold():
            raise InputError(f"'{new.entry.name}' already has an entry on {new.benchmark}. Choose another name.")
    today = [s for s in submissions if s.result.owner == new.owner and time.time() - s.received < 86_400]
    if new.owner and len(today) >= DAILY_LIMIT:
        raise InputError(f"An account may submit {DAILY_LIMIT} files in 24 hours. Try again tomorrow.")


def _scored(result: Result, predictions: Predictions, benchmark: Benchmark) -> Result:
    if (key := benchmark.answer_key()) is None:
        return result
    metrics = score(predictions, key, benchmark.labels)
    return result.model_copy(update={"metrics": metrics, "data_sha256": benchmark.sha256})


def rescore(store: Store, everything: bool = False, seconds: float = math.inf) -> int:
    """Score the pending submissions, or all of them, whose answer key is here. Returns how many."""
    due = [result for result in store.standing() if everything or not result.metrics]
    ready = {
        name for name in {r.benchmark for r in due} & BENCHMARKS.keys() if BENCHMARKS[name].answer_key() is not None
    }
    deadline, done = time.monotonic() + seconds, 0
    for result in (result for result in due if result.benchmark in ready):
        benchmark = BENCHMARKS[result.benchmark]
        try:
            upload = store.upload(result.id)
            predictions = parse(upload.unpack(), benchmark.ids, upload.label_order)
            store.amend(result.id, result=_scored(result, predictions, benchmark))
            done += 1
        except (OSError, ValueError, zlib.error, FerZooError) as error:
            log.warning("Submission %s can't be scored: %s", result.id, str(error).partition("\n")[0])
        if time.monotonic() > deadline:
            break
    return done


def withdraw(store: Store, id_: str) -> Result:
    """Take an entry off the board. Its file stays."""
    return store.amend(id_, withdrawn=True).result


def receipt(result: Result) -> dict[str, object]:
    """What the submitter is told. Which faces were right is left out, since that would give away the key."""
    summary = {"id": result.id, "name": result.entry.name, "benchmark": result.benchmark, "accuracy": result.accuracy}
    if not (metrics := result.metrics):
        message = "is pending: the answer key is not here yet. It is kept, and will be scored when the key is added."
        return summary | {"status": "pending", "message": f"{result.entry.name} on {result.benchmark} {message}"}
    low, high = metrics.interval
    message = f"scores {metrics.accuracy:.2f}% on {result.benchmark} (95% interval {low:.1f} to {high:.1f})."
    return summary | {"status": "scored", "message": f"{result.entry.name} {message}"}
