"""Who may submit and withdraw. Off a Space there are no accounts: anyone who reaches the app may submit."""

import hashlib
import os
import threading
import time

import gradio as gr
from cachetools import TTLCache, cached
from huggingface_hub import errors, parse_huggingface_oauth, whoami
from starlette.requests import Request

from demo.server.visitors import on_space
from fer_models.errors import HubError, InputError
from fer_models.storage import home

# The Hub limits how often it is asked whose a token is. Its client's own cache would trust a revoked token for ever.
CONFIRMED_SECONDS = 600
confirmed: TTLCache[bytes, str] = TTLCache(1000, CONFIRMED_SECONDS)


def storage_lasts() -> bool:
    """A Space's own disk is wiped on every restart; only a volume mounted for FER_ZOO_HOME is not."""
    folder = home().resolve()
    mounted = any(os.path.ismount(path) for path in (folder, *folder.parents)[:-1])
    return not on_space() or (mounted and "FER_ZOO_HOME" in os.environ)


def signed_in(request: Request) -> str:
    """The Hub account of a browser whose login has not expired."""
    login = parse_huggingface_oauth(request) if on_space() else None
    return (
        login.user_info.preferred_username if login and login.access_token_expires_at.timestamp() > time.time() else ""
    )


def submitter(account: str, token: gr.OAuthToken | None = None) -> str:
    """The account that is signed in, or that of the token which an API call brought."""
    if not on_space():
        return ""
    if not storage_lasts():
        raise InputError("This Space has no lasting storage, so it would lose your submission. It takes none.")
    if not account and not token:
        raise InputError("Sign in with Hugging Face to submit. From the command line, set FER_ZOO_TOKEN.")
    return _owner(token.token) if token and not account else account


@cached(confirmed, key=lambda token: hashlib.sha256(token.encode()).digest(), lock=threading.Lock())
def _owner(token: str) -> str:
    try:
        return whoami(token)["name"]
    except Exception as error:  # whatever went wrong, nobody is signed in
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        if status == 429:
            raise HubError("Hugging Face is limiting how often tokens are checked (429). Try again later.") from error
        if status in (401, 403) or not (token.isascii() and token.isprintable()):
            raise InputError("Hugging Face did not confirm that token.") from error
        raise HubError("Hugging Face can't be reached to check the token. Try again later.") from error


def check_maintainer(account: str) -> None:
    if account not in os.environ.get("FER_ZOO_MAINTAINERS", "").replace(",", " ").split():
        raise InputError("Only a maintainer may withdraw an entry. On the server: fer-zoo leaderboard --withdraw ID")
