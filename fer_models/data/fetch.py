"""Downloading FER2013 and FER+. Neither is kept unless its content is exactly the release's."""

import tempfile
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd

from fer_models.checkpoints.hub import download
from fer_models.checkpoints.spec import Spec
from fer_models.data.dataset import Dataset, Split
from fer_models.data.folders import SPLIT_FOLDERS
from fer_models.data.registry import add_dataset, canonical_name, checked, keep, list_datasets
from fer_models.errors import DataError, needs_extra
from fer_models.faces.align import cut_faces
from fer_models.labels import BASIC

FER2013_REPOSITORY = "AutumnQiu/fer2013"
FERPLUS_URL = (
    "https://raw.githubusercontent.com/microsoft/FERPlus/ae2128abf776409c93e50cf7c9d87180673314e6/fer2013new.csv"
)


def fetch(name: str, source: str | None = None, overwrite: bool = False) -> Dataset:
    """`source` is another Hub dataset for fer2013, or another address for ferplus."""
    if canonical_name(name) == "fer2013":
        return _fer2013(source or FER2013_REPOSITORY, overwrite)
    if canonical_name(name) == "ferplus":
        return _ferplus(source or FERPLUS_URL, overwrite)
    raise DataError(f"Only fer2013 and ferplus can be fetched. Ask its owners for {name}, then use `data add`.")


def _fer2013(repository: str, overwrite: bool) -> Dataset:
    with needs_extra("fer-zoo data fetch fer2013"):
        from pyarrow import parquet

    folder = download(repository, ["*.parquet"], "dataset")
    tables: dict[str, list[pd.DataFrame]] = {}
    try:
        for path in sorted(folder.rglob("*.parquet")):
            if split := SPLIT_FOLDERS.get(path.stem.partition("-")[0]) or SPLIT_FOLDERS.get(path.parent.name):
                tables.setdefault(split, []).append(parquet.read_table(path, columns=["image", "label"]).to_pandas())
        splits = {}
        for split, parts in tables.items():
            table = pd.concat(parts)
            crops = cut_faces([image["bytes"] for image in table["image"]], Spec())
            splits[split] = Split(crops, table["label"].to_numpy(np.int64))
        dataset = checked(Dataset("fer2013", BASIC, splits))
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{repository} is not an exact FER2013, so nothing was added. {error}") from error
    return keep(dataset, overwrite)


def _ferplus(url: str, overwrite: bool) -> Dataset:
    if "fer2013" not in list_datasets():  # FER+ is only labels
        fetch("fer2013")
    try:
        content = httpx2.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx2.HTTPError as error:
        raise DataError(f"{url} can't be downloaded: {error}") from error
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fer2013new.csv").write_bytes(content)
        return add_dataset("ferplus", Path(folder), overwrite)
