"""A model repository for each checkpoint, gathered in a collection."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from huggingface_hub import EvalResult, HfApi, ModelCardData
from jinja2 import Template

from fer_models.checkpoints import usage
from fer_models.checkpoints.files import FILES, HUB_PREFIX, SHIPPED, Checkpoint, open_checkpoint
from fer_models.checkpoints.hub import hub_errors
from fer_models.checkpoints.runtime import standalone
from fer_zoo.publish.staging import staging
from leaderboard.benchmarks import BENCHMARKS
from leaderboard.results import shipped_results

COLLECTION = "FER Zoo"
_METRICS = {"accuracy": "accuracy", "mean_recall": "recall", "macro_f1": "f1"}  # ours: the Hub's


def card(checkpoint: Checkpoint, repo: str) -> str:
    config = checkpoint.config
    # A user's folder may have the name of a shipped checkpoint, but not its figures.
    ours = checkpoint.folder.resolve().parent == SHIPPED.resolve()
    by_benchmark = {r.benchmark: r for r in shipped_results() if ours and r.entry.name == config.name}
    results = [by_benchmark[name] for name in BENCHMARKS if name in by_benchmark]
    measured = [
        EvalResult(
            task_type="image-classification",
            dataset_type=result.benchmark,
            dataset_name=result.benchmark,
            dataset_split="test",
            metric_type=kind,
            metric_name=metric.replace("_", " "),
            metric_value=getattr(result.metrics, metric),
        )
        for result in results
        for metric, kind in _METRICS.items()
    ]
    metadata = ModelCardData(
        license=config.license.lower(),
        library_name="fer-zoo",
        pipeline_tag="image-classification",
        tags=["facial-expression-recognition", "onnx", "safetensors"],
        model_name=config.name,
        eval_results=measured or None,
    )
    text = Template(Path(__file__).with_name("card.md").read_text(encoding="utf-8"), trim_blocks=True).render(
        config=config,
        results=results,
        with_package=usage.with_package(HUB_PREFIX + repo),
        with_onnx_runtime=usage.with_onnx_runtime("model.onnx", config.labels),
    )
    return f"---\n{metadata.to_yaml()}\n---\n\n{text}"


def stage(checkpoint: Checkpoint, repo: str, folder: Path) -> None:
    (folder / "model.onnx").write_bytes(standalone(checkpoint))
    (folder / "README.md").write_text(card(checkpoint, repo), encoding="utf-8")
    for file in FILES:
        shutil.copyfile(checkpoint.folder / file, folder / file)


def publish(models: Sequence[str], owner: str, private: bool, dry_run: Path | None) -> Iterator[str]:
    """Yields where each one went. The Hub's client leaves out files, and commits, that would change nothing."""
    api, collection = HfApi(), None
    for checkpoint in [open_checkpoint(model) for model in models]:
        repo = f"{owner}/fer-zoo-{checkpoint.config.name}"
        with hub_errors(repo), staging(dry_run, repo) as folder:
            stage(checkpoint, repo, folder)
            if dry_run:
                yield str(folder)
                continue
            url = api.create_repo(repo, private=private, exist_ok=True)
            api.upload_folder(repo_id=repo, folder_path=folder, commit_message=f"Publish {checkpoint.config.name}")
            collection = collection or api.create_collection(
                COLLECTION, namespace=owner, private=private, exists_ok=True
            )
            if repo not in [item.item_id for item in collection.items]:
                api.add_collection_item(collection.slug, repo, "model", exists_ok=True)
            yield str(url)
