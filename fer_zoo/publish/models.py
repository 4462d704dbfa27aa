"""A model repository for each checkpoint, gathered in a collection."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from huggingface_hub import HfApi

from fer_models.checkpoints.files import FILES, GRAPH, Checkpoint, open_checkpoint
from fer_models.checkpoints.hub import hub_errors
from fer_models.checkpoints.runtime import standalone
from fer_models.errors import InputError
from fer_models.storage import write_bytes
from fer_zoo.publish.cards import card
from fer_zoo.publish.staging import Target

COLLECTION = "FER Zoo"


def stage(checkpoint: Checkpoint, repo: str, source: str | None, folder: Path) -> None:
    if not checkpoint.config.backbone:  # an adapter's would be a copy of someone else's weights
        write_bytes(folder / "model.onnx", standalone(checkpoint))
    write_bytes(folder / "README.md", card(checkpoint.config, repo, source).encode())
    for file in FILES:
        write_bytes(folder / file, (checkpoint.folder / file).read_bytes())


def _by_repository(models: Sequence[str], owner: str) -> dict[str, Checkpoint]:
    found: dict[str, Checkpoint] = {}
    for checkpoint in map(open_checkpoint, models):
        first = found.setdefault(repo := f"{owner}/fer-zoo-{checkpoint.config.name}", checkpoint)
        if first.folder.resolve() != checkpoint.folder.resolve():
            raise InputError(f"{first.folder} and {checkpoint.folder} would both become {repo}. Publish one of them.")
    return found


def publish(models: Sequence[str], target: Target, private: bool, source: str | None) -> Iterator[str]:
    """Yields where each one went. The Hub's client leaves out files, and commits, that would change nothing."""
    api, collection = HfApi(), None
    for repo, checkpoint in _by_repository(models, target.owner).items():
        with hub_errors(repo), target.staging(repo) as folder:
            stage(checkpoint, repo, source, folder)
            if not (place := target.place(repo)):
                target.check_repository(api, repo, "model", ours=GRAPH)
                url = api.create_repo(repo, private=private, exist_ok=True)
                api.upload_folder(repo_id=repo, folder_path=folder, commit_message=f"Publish {checkpoint.config.name}")
                collection = collection or api.create_collection(
                    COLLECTION, namespace=target.owner, private=private, exists_ok=True
                )
                if repo not in [item.item_id for item in collection.items]:
                    api.add_collection_item(collection.slug, repo, "model", exists_ok=True)
        yield str(place or url)
