"""Downloading from the Hugging Face Hub, with its failures put in plain words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
import huggingface_hub as client  # which imports each of its parts only when that is used
from huggingface_hub import constants, errors

from fer_models.errors import HubError

LONGEST_WAIT = 86_400  # seconds; from 25 days on, a time-out overflows as the client connects


@contextmanager
def hub_errors(repo: str) -> Iterator[None]:
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_WAIT)
    try:
        yield
    except (OSError, httpx2.HTTPError, errors.HFValidationError) as error:
        raise HubError(f"{repo}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    for fault in (error, error.__cause__):  # a download that is refused is reported as a gap in the cache
        if isinstance(fault, errors.HfHubHTTPError) and fault.response.status_code == 429:
            return "the Hub is limiting the rate of requests (429). Wait a few minutes and try again."
    if isinstance(error, errors.LocalTokenNotFoundError):
        return "this needs a Hugging Face token. Run `hf auth login`, or set HF_TOKEN."
    if isinstance(error, errors.RevisionNotFoundError):
        return "there is no such revision."
    if isinstance(error, errors.RepositoryNotFoundError):
        return "there is no such repository, or it is private or gated and your token doesn't open it."
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403):
        reason = error.server_message or "no reason given"
        return f"the Hub refused ({reason}). Your token may be wrong, or lack the permission."
    if isinstance(error, errors.LocalEntryNotFoundError):
        if client.is_offline_mode():
            return "HF_HUB_OFFLINE is set, and there is no whole copy in the cache."
        reason = str(error.__cause__ or "no reason given").strip().partition("\n")[0]
        return f"the Hub refused or can't be reached ({reason}), and there is no whole copy in the cache."
    if isinstance(error, httpx2.TransportError) or "Consistency check failed" in str(error):
        return f"the connection failed or the transfer was cut short. Try again ({type(error).__name__})."
    return str(error)


def download(address: str, files: Sequence[str], repo_type: str = "model") -> Path:
    """The folder that holds `files` of `owner/repo[@revision]`; the cached one if the Hub is out of reach."""
    repo, _, revision = address.partition("@")
    with hub_errors(address):
        return Path(
            client.snapshot_download(repo, repo_type=repo_type, revision=revision or None, allow_patterns=list(files))
        )


def download_file(repo: str, file: str, revision: str, bar: type | None = None) -> Path:
    """One file, into the Hub's cache. `bar` is a tqdm class in place of the Hub's own."""
    with hub_errors(repo):
        return Path(client.hf_hub_download(repo, file, revision=revision, tqdm_class=bar))
