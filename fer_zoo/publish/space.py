"""The app as a Space, with a private bucket for its submissions and answer keys."""

import re
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from huggingface_hub import HfApi, SpaceCardData, SpaceHardware, Volume

from fer_models.checkpoints.files import list_models, open_checkpoint
from fer_models.checkpoints.hub import hub_errors
from fer_models.faces import yunet
from fer_models.storage import write_bytes
from fer_zoo.publish.staging import Target
from leaderboard.benchmarks import BENCHMARKS

PACKAGES = ("fer_models", "leaderboard", "demo", "fer_zoo")
MOUNT = "/data"
REQUIREMENTS = Path(__file__).with_name("requirements.txt")  # `make pins` writes it

APP = """from demo.app import serve

serve()
"""
ZERO_GPU_APP = '''import spaces

from demo.app import serve


@spaces.GPU
def claim() -> None:
    """ZeroGPU starts only apps that have such a function. These networks are too small to gain from a GPU."""


serve()
'''


def _downloads() -> list[str]:
    """What the app would fetch as it runs. A Space puts these in the Hub's cache as it is built."""
    backbones = [backbone for name in list_models() if (backbone := open_checkpoint(name).config.backbone)]
    files = [(yunet.REPOSITORY, yunet.FILE, yunet.REVISION), *((b.repository, b.file, b.revision) for b in backbones)]
    return [" ".join(file) for file in dict.fromkeys(files)]


def stage(folder: Path, zero_gpu: bool) -> None:
    root = Path(__file__).parents[2]
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(root / package, folder / package, ignore=ignore, dirs_exist_ok=True)
    for file in metadata.files("fer-zoo") or ():
        if file.parent.name == "licenses":
            shutil.copyfile(str(file.locate()), folder / file.name)

    pins = REQUIREMENTS.read_text(encoding="utf-8")
    card = SpaceCardData(
        title="FER Zoo",
        emoji="🎭",
        short_description="Facial-expression methods, with a leaderboard",
        sdk="gradio",
        sdk_version=re.findall(r"^gradio==(\S+)", pins, re.MULTILINE)[0],
        python_version="3.12.12",
        app_file="app.py",
        license="mit",
        hf_oauth=True,
        preload_from_hub=_downloads(),
    )
    files = {
        "requirements.txt": pins,
        "app.py": ZERO_GPU_APP if zero_gpu else APP,
        "README.md": f"---\n{card.to_yaml()}\n---\n\n`fer-zoo publish space` replaces edits made here.\n",
    }
    for name, text in files.items():
        write_bytes(folder / name, text.encode())


def publish(target: Target, name: str, zero_gpu: bool) -> Iterator[str]:
    repo = f"{target.owner}/{name}"
    with hub_errors(repo), target.staging(repo) as folder:
        stage(folder, zero_gpu)
        if not (place := target.place(repo)):
            yield from _upload(target, repo, folder, zero_gpu)
    if place:
        yield str(place)


def _upload(target: Target, repo: str, folder: Path, zero_gpu: bool) -> Iterator[str]:
    api = HfApi()
    target.check_repository(api, repo, "space", ours="fer_models/__init__.py")
    hardware = SpaceHardware.ZERO_A10G if zero_gpu else None
    url = api.create_repo(repo, repo_type="space", space_sdk="gradio", space_hardware=hardware, exist_ok=True)
    bucket = _configure(api, repo, hardware)
    api.upload_folder(
        repo_id=repo,
        repo_type="space",
        folder_path=folder,
        delete_patterns=[f"{package}/*" for package in PACKAGES],
        commit_message="Publish the app",
    )
    yield str(url)
    yield _send_keys(api, bucket)


def _configure(api: HfApi, repo: str, hardware: SpaceHardware | None) -> str:
    """Set only what is missing, since each change restarts the Space. Returns the bucket's id."""
    runtime = api.get_space_runtime(repo)
    if hardware and runtime.requested_hardware != hardware:
        api.request_space_hardware(repo, hardware)
    volumes = runtime.volumes or []
    bucket = next((volume.source for volume in volumes if volume.mount_path == MOUNT), None)
    if bucket is None:
        bucket = f"{repo}-data"
        api.create_bucket(bucket, private=True, exist_ok=True)
        api.set_space_volumes(repo, [*volumes, Volume(type="bucket", source=bucket, mount_path=MOUNT)])
    present = api.get_space_variables(repo)
    if "FER_ZOO_HOME" not in present:
        api.add_space_variable(repo, "FER_ZOO_HOME", MOUNT)
    if "FER_ZOO_MAINTAINERS" not in present:  # asked only then, since the Hub limits `whoami` strictly
        api.add_space_variable(repo, "FER_ZOO_MAINTAINERS", api.whoami(cache=True)["name"])
    return bucket


def _send_keys(api: HfApi, bucket: str) -> str:
    """Labels only: the pictures stay with the operator."""
    keys = {benchmark: content for benchmark in BENCHMARKS.values() if (content := benchmark.export_key())}
    if not keys:
        return "No dataset is added here, so submissions will wait as pending. Add one and publish again."
    if not api.bucket_info(bucket).private:
        return f"The bucket {bucket} is public, so no answer key was sent. Make it private and publish again."
    api.batch_bucket_files(bucket, add=[(content, benchmark.key_file) for benchmark, content in keys.items()])
    return f"Answer keys in {bucket}: {', '.join(benchmark.name for benchmark in keys)}"
