"""Large pretrained weights that stay on the Hub, under a checkpoint that holds only what it changed."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

from fer_models.errors import CheckpointError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backbone:
    """A safetensors file at one commit. The network's tensors have the names that they have in it."""

    repository: str
    revision: str
    file: str
    size: int  # bytes

    def __post_init__(self) -> None:
        if not re.fullmatch("[0-9a-f]{40}", self.revision):
            raise CheckpointError(f"A backbone's revision must be a commit's full hash, not '{self.revision}'.")
        if not re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", self.repository):
            raise CheckpointError(f"A backbone's repository must be owner/name, not '{self.repository}'.")
        if not re.fullmatch(r"([\w-][\w.-]*/)*[\w.-]+\.safetensors", self.file):
            raise CheckpointError(f"A backbone's file must be a safetensors file in it, not '{self.file}'.")

    @property
    def amount(self) -> str:
        """Its size, for a message."""
        return f"{self.size / 1e9:.1f} GB" if self.size >= 1e9 else f"{self.size / 1e6:.3g} MB"

    def cached(self) -> Path | None:
        """The file, if it has been downloaded. This never uses the network.

        It goes by the documented layout of the Hub's cache: importing its client to ask would take a fifth of a second.
        """
        from huggingface_hub.constants import HF_HUB_CACHE

        folder = f"models--{self.repository.replace('/', '--')}"
        path = Path(HF_HUB_CACHE, folder, "snapshots", self.revision, self.file)
        return path if path.is_file() else None

    def fetch(self, bar: type | None = None) -> Path:
        """The file, which is downloaded unless it has been. `bar` is a tqdm class in place of the Hub's own."""
        if not (path := self.cached()):
            from fer_models.checkpoints.hub import download_file

            log.warning(
                "Downloading %s (%s) to the Hugging Face cache. This is done once.", self.repository, self.amount
            )
            path = download_file(self.repository, self.file, self.revision, bar)
        if (size := path.stat().st_size) != self.size:
            raise CheckpointError(
                f"{path} has {size:,} bytes, not {self.size:,}. Delete {path.resolve()} and try again."
            )
        return path
