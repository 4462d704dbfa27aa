"""A checkpoint's model card. Its metadata names only datasets and models that are on the Hub."""

import re
import shlex
from pathlib import Path

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from fer_models.checkpoints import usage
from fer_models.checkpoints.config import Config
from fer_models.checkpoints.files import HUB_PREFIX
from fer_models.data.fetch import FER2013_REPOSITORY

ON_FER2013S_PICTURES = ("fer2013", "ferplus")
_METRICS = {"accuracy": "accuracy", "mean_recall": "recall"}  # ours: the Hub's

_templates = Environment(loader=FileSystemLoader(Path(__file__).parent), trim_blocks=True, undefined=StrictUndefined)
_templates.filters["text"] = lambda text: re.sub(r"[\\`*\[\]<>|&]|\b_|_\b", r"\\\g<0>", str(text))


def _metadata(config: Config) -> ModelCardData:
    # Of our benchmarks, only FER2013's own test set is a dataset on the Hub.
    measured = [
        EvalResult(
            task_type="image-classification",
            dataset_type=FER2013_REPOSITORY,
            dataset_name="FER2013",
            dataset_split="test",
            metric_type=kind,
            metric_name=metric.replace("_", " "),
            metric_value=getattr(config.scores["fer2013"], metric),
        )
        for metric, kind in _METRICS.items()
        if "fer2013" in config.scores
    ]
    base = config.backbone.repository if config.backbone else config.card.base_model
    return ModelCardData(
        license=config.license.lower(),
        library_name="fer-zoo",
        pipeline_tag="image-classification",
        tags=["facial-expression-recognition", "onnx", "safetensors"],
        base_model=base or None,
        base_model_relation="adapter" if config.backbone else "finetune" if base else None,
        datasets=[FER2013_REPOSITORY] if config.training.get("data") in ON_FER2013S_PICTURES else None,
        model_name=config.name,
        eval_results=measured or None,
    )


def card(config: Config, repo: str, source: str | None = None) -> str:
    """`source` is what pip can install the package from."""
    text = _templates.get_template("card.md").render(
        config=config,
        address=HUB_PREFIX + repo,
        source=source and shlex.quote(source),
        with_package=usage.with_package(HUB_PREFIX + repo),
        with_onnx_runtime=usage.with_onnx_runtime("model.onnx", config.labels, config.spec),
    )
    return f"---\n{_metadata(config).to_yaml()}\n---\n\n{text}"
