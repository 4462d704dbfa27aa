"""The rules for submissions. Only predictions are taken: nothing that a submitter sends is run."""

import logging
import math
import re
import time
import unicodedata
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from pydantic import ValidationError

from fer_models.data.registry import canonical_name
from fer_models.errors import FerZooError, InputError
from leaderboard.benchmarks import BENCHMARKS, Benchmark, get_benchmark
from leaderboard.metrics import score
from leaderboard.predictions import MAX_BYTES, Predictions, parse
from leaderboard.results import FASTEST_MS, SLOWEST_MS, Entry, Metrics, Result, Runtime, shipped_results
from leaderboard.store import Store, Submission, Upload

DAILY_LIMIT = 20  # for each signed-in account
_LOOKALIKES = str.maketrans("аеорсухіјѕԁкмтвнαεορτικνυ01i", "aeopcyxljsdkmtbhaeoptlkvuoll")
_JOINERS = str.maketrans("", "", "\u200c\u200d")  # invisible, but part of the spelling in Persian and Indic scripts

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
    hardware, runtime = _text(hardware, "hardware", 80), None
    times = {"one_face_ms": runtime_ms, "reference_ms": reference_ms}
    if times := {key: time for key, time in times.items() if time is not None and str(time).strip()}:
        if "one_face_ms" not in times:
            raise InputError("The reference's time needs your model's time beside it.")
        with suppress(ValidationError):
            runtime = Runtime.model_validate(times | {"hardware": hardware})
        if not (runtime and runtime.is_credible):
            raise InputError(f"Times must be milliseconds from {FASTEST_MS} to {SLOWEST_MS:,}, such as 2.5.")
    training_data = _text(training_data, "training data", 200)
    return Entry(name=name, link=link, training_data=training_data, runtime=runtime, hardware=hardware)


def _text(text: str | None, what: str, longest: int) -> str:
    text = unicodedata.normalize("NFC", " ".join(str(text or "").split()))
    if len(text) > longest:
        raise InputError(f"The {what} is longer than {longest} characters.")
    if not text.translate(_JOINERS).isprintable():
        raise InputError(f"The {what} holds invisible or control characters.")
    return text


@lru_cache(100_000)
def _skeleton(name: str) -> str:
    """What is left of a name without the differences that a reader would overlook."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold().translate(_LOOKALIKES)))


def _as_read(name: str) -> str:
    return name.translate(_JOINERS).casefold()


def result_in(content: bytes) -> Result | None:
    """The result, if this is the JSON file that `evaluate` wrote and not a CSV file."""
    if len(content) > MAX_BYTES or not (text := content.decode("utf-8-sig", "replace")).lstrip().startswith("{"):
        return None
    try:
        return Result.model_validate_json(text)
    except ValidationError as error:
        raise InputError("The file is neither a CSV file nor a result that `fer-zoo evaluate` wrote.") from error


def submit(
    store: Store,
    content: bytes,
    benchmark: str,
    entry: Entry,
    owner: str = "",
    label_order: str = "",
    file_name: str = "",
) -> Result:
    """Score and keep a predictions file; without the answer key it is kept with no metrics, as pending.

    `owner` is the signed-in account, where there are accounts. A result file's own scores are never believed.
    """
    target = get_benchmark(benchmark)
    # `evaluate` writes MODEL@BENCHMARK.csv, and a template is BENCHMARK.template.csv.
    _check_made_for(target, re.findall(r"(?:@|^(?=[\w+-]+\.(?:template|csv)))([\w+-]+)", PurePath(file_name).name))
    if written := result_in(content):
        _check_made_for(target, [written.benchmark])
        if not written.predictions:
            raise InputError("This result file holds no predictions. Send the CSV file that was written beside it.")
        content, entry = written.predictions.encode(), _completed(entry, written.entry)
    predictions = parse(content, target.ids, label_order)
    _check_made_for(target, predictions.made_for)
    result = _scored(Result(tier="scored", benchmark=target.name, entry=entry, owner=owner), predictions, target)
    upload, fingerprint = Upload.pack(content, label_order), predictions.fingerprint()
    with store.changing():
        submissions = store.submissions()
        _check_allowed(submissions, result)
        _check_no_twin(submissions, result, fingerprint)
        return store.add(result, upload, fingerprint)


def _completed(given: Entry, written: Entry) -> Entry:
    """What the submitter says, and for the rest what their result file does, under the same checks."""
    runtime = given.runtime or written.runtime
    entry = describe(
        given.name,
        given.link or written.link,
        given.training_data or written.training_data,
        runtime.one_face_ms if runtime else None,
        runtime.reference_ms if runtime else None,
        given.hardware or (runtime.hardware if runtime else ""),
    )
    sizes = {
        key: size for key in ("parameters", "macs", "file_bytes") if 0 < (size := getattr(written, key) or 0) < 1e15
    }
    damage = tuple(b.damage for b in BENCHMARKS.values() if b.damage and b.damage in written.damage)
    pretraining = _text(written.pretraining, "pretraining", 200)
    return entry.model_copy(update=sizes | {"damage": damage, "pretraining": pretraining})


def _check_made_for(target: Benchmark, names: Iterable[str]) -> None:
    for name in names:
        if (other := BENCHMARKS.get(canonical_name(name))) and other.pictures != target.pictures:
            raise InputError(
                f"This file, or its name, says that it is for {other.name}, but it was sent to {target.name}, which "
                f"shows other pictures. Send it to {other.name}, or run your model on {target.name}."
            )


def _check_no_twin(submissions: list[Submission], new: Result, fingerprint: str) -> None:
    """No model gives the very same answers to thousands of other pictures."""
    target = BENCHMARKS[new.benchmark]
    others = {name for name, b in BENCHMARKS.items() if b.source == target.source and b.damage != target.damage}
    standing = [(s.result, s.fingerprint) for s in submissions if not s.withdrawn]
    for old, its_fingerprint in [*standing, *((result, "") for result in shipped_results())] if fingerprint else ():
        if old.benchmark in others and (its_fingerprint == fingerprint or _same_answers(old.metrics, new.metrics)):
            raise InputError(
                f"These are the very answers of '{old.entry.name}' on {old.benchmark}, but {new.benchmark} shows "
                f"other pictures. Run your model on those: `fer-zoo data export {new.benchmark} DIR` writes them."
            )


def _same_answers(one: Metrics | None, other: Metrics | None) -> bool:
    return bool(one and other and (one.correct, one.confusion) == (other.correct, other.confusion))


def _check_allowed(submissions: list[Submission], new: Result) -> None:
    name = _skeleton(new.entry.name)
    if any(_skeleton(result.entry.name) == name for result in shipped_results()):
        raise InputError(f"'{new.entry.name}' is too like the name of a built-in entry. Choose another.")
    for result in (submission.result for submission in submissions if not submission.withdrawn):
        if result.owner != new.owner and _skeleton(result.entry.name) == name:
            raise InputError(f"'{new.entry.name}' is too like the name of someone else's entry. Choose another.")
        if result.benchmark == new.benchmark and _as_read(result.entry.name) == _as_read(new.entry.name):
            raise InputError(f"'{new.entry.name}' already has an entry on {new.benchmark}. Choose another name.")
    today = [s for s in submissions if s.result.owner == new.owner and time.time() - s.received < 86_400]
    if new.owner and len(today) >= DAILY_LIMIT:
        raise InputError(f"An account may submit {DAILY_LIMIT} files in 24 hours. Try again tomorrow.")


def _scored(result: Result, predictions: Predictions, benchmark: Benchmark) -> Result:
    if (key := benchmark.answer_key()) is None:
        return result
    metrics = score(predictions, key, benchmark.labels)
    return result.model_copy(update={"format": 2, "metrics": metrics, "data_sha256": benchmark.sha256})


def rescore(store: Store, everything: bool = False, seconds: float = math.inf) -> int:
    """Score the pending submissions, or all of them, whose answer key is here. Returns how many."""
    due = [result for result in store.standing() if everything or not result.metrics]
    ready = {name for name in {r.benchmark for r in due} & BENCHMARKS.keys() if BENCHMARKS[name].has_key()}
    deadline, done = time.monotonic() + seconds, 0
    for result in (result for result in due if result.benchmark in ready):
        benchmark = BENCHMARKS[result.benchmark]
        try:
            upload = store.upload(result.id)
            predictions = parse(upload.unpack(), benchmark.ids, upload.label_order)
            store.amend(
                result.id, result=_scored(result, predictions, benchmark), fingerprint=predictions.fingerprint()
            )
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
    summary: dict[str, object] = {
        "id": result.id,
        "name": result.entry.name,
        "benchmark": result.benchmark,
        "accuracy": result.accuracy,
    }
    if not (metrics := result.metrics):
        message = "is pending: the answer key is not here yet. It is kept, and will be scored when the key is added."
        return summary | {"status": "pending", "message": f"{result.entry.name} on {result.benchmark} {message}"}
    low, high = metrics.interval
    message = f"scores {metrics.accuracy:.2f}% on {result.benchmark} (95% interval {low:.1f} to {high:.1f}), "
    message += f"with a mean recall of {metrics.mean_recall:.2f}%."
    summary |= {"mean_recall": metrics.mean_recall, "recall": metrics.recall}
    return summary | {"status": "scored", "message": f"{result.entry.name} {message}"}
