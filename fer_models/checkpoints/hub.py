"""Downloading from the Hugging Face Hub, with its failures put in plain words."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
from huggingface_hub import errors, snapshot_download

from fer_models.errors import HubError


@contextmanager
def hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except (OSError, httpx2.HTTPError, errors.HFValidationError) as error:
        raise HubError(f"{repo}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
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
        return "the Hub refused or can't be reached, and there is no whole copy in the cache."
    if isinstance(error, httpx2.TransportError) or "Consistency check failed" in str(error):
        return f"the connection failed or the transfer was cut short. Try again ({type(error).__name__})."
    return str(error)


def download(address: str, files: Sequence[str], repo_type: str = "model") -> Path:
    """The folder that holds `files` of `owner/repo[@revision]`; the cached one if the Hub is out of reach."""
    repo, _, revision = address.partition("@")
    with hub_errors(address):
        return Path(snapshot_download(repo, repo_type=repo_type, revision=revision or None, allow_patterns=list(files)))
