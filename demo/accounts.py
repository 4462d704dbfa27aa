"""Who may submit and withdraw. Off a Space there are no accounts: anyone who reaches the app may submit."""

import os

import gradio as gr
from huggingface_hub import whoami

from demo.server.visitors import on_space
from fer_models.errors import InputError
from fer_models.storage import home


def storage_lasts() -> bool:
    """A Space's own disk is wiped on every restart; only a volume mounted for FER_ZOO_HOME is not."""
    folder = home().resolve()
    mounted = any(os.path.ismount(path) for path in (folder, *folder.parents)[:-1])
    return not on_space() or (mounted and "FER_ZOO_HOME" in os.environ)


def submitter(profile: gr.OAuthProfile | None, token: gr.OAuthToken | None) -> str:
    """The Hub account of a signed-in browser, or of the token that an API call brought."""
    if not on_space():
        return ""
    if not storage_lasts():
        raise InputError("This Space has no lasting storage, so it would lose your submission. It takes none.")
    if profile:
        return profile.username
    if not token:
        raise InputError("Sign in with Hugging Face to submit. From the command line, set FER_ZOO_TOKEN.")
    try:
        return whoami(token.token)["name"]
    except Exception as error:  # refused or unreachable: either way, nobody is signed in
        raise InputError("Hugging Face did not confirm that token.") from error


def check_maintainer(account: str) -> None:
    if account not in os.environ.get("FER_ZOO_MAINTAINERS", "").replace(",", " ").split():
        raise InputError("Only a maintainer may withdraw an entry. On the server: fer-zoo leaderboard --withdraw ID")
