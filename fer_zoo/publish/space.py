"""The app as a Space, with a private bucket for its submissions and answer keys."""

import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from huggingface_hub import HfApi, SpaceCardData, SpaceHardware, Volume

from fer_models.checkpoints.hub import hub_errors
from fer_models.faces import yunet
from fer_zoo.publish.staging import staging
from leaderboard.benchmarks import BENCHMARKS

PACKAGES = ("fer_models", "leaderboard", "demo", "fer_zoo")
MOUNT = "/data"
CPU_TORCH = "--extra-index-url https://download.pytorch.org/whl/cpu"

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


def stage(folder: Path, zero_gpu: bool) -> None:
    root = Path(__file__).parents[2]
    for package in PACKAGES:
        ignore = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(root / package, folder / package, ignore=ignore, dirs_exist_ok=True)
    for file in metadata.files("fer-zoo") or ():
        if file.parent.name == "licenses":
            shutil.copyfile(str(file.locate()), folder / file.name)

    # A Space installs its requirements before it has the code, so the package's own list is written out.
    needed = [line for line in metadata.requires("fer-zoo") or () if "extra ==" not in line]
    needed.append("spaces")  # Gradio imports it on any Space
    lines = [*needed, "torch<2.12"] if zero_gpu else [CPU_TORCH, *needed]
    card = SpaceCardData(
        title="FER Zoo",
        emoji="🎭",
        short_description="Six facial-expression methods, with a leaderboard",
        sdk="gradio",
        sdk_version=metadata.version("gradio"),
        python_version="3.12.12",
        app_file="app.py",
        license="mit",
        hf_oauth=True,
        preload_from_hub=[f"{yunet.REPOSITORY} {yunet.FILE} {yunet.REVISION}"],  # the zoo's weights are in the Space
    )
    files = {
        "requirements.txt": "\n".join(lines) + "\n",
        "app.py": ZERO_GPU_APP if zero_gpu else APP,
        "README.md": f"---\n{card.to_yaml()}\n---\n\n`fer-zoo publish space` replaces edits made here.\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def publish(owner: str, name: str, zero_gpu: bool, dry_run: Path | None) -> Iterator[str]:
    repo, api = f"{owner}/{name}", HfApi()
    with hub_errors(repo), staging(dry_run, repo) as folder:
        stage(folder, zero_gpu)
        if dry_run:
            yield str(folder)
            return
        maintainer = api.whoami()["name"]
        hardware = SpaceHardware.ZERO_A10G if zero_gpu else None
        url = api.create_repo(repo, repo_type="space", space_sdk="gradio", space_hardware=hardware, exist_ok=True)
        bucket = _configure(api, repo, hardware, maintainer)
        api.upload_folder(
            repo_id=repo,
            repo_type="space",
            folder_path=folder,
            delete_patterns=[f"{package}/*" for package in PACKAGES],
            commit_message="Publish the app",
        )
        yield str(url)
        yield _send_keys(api, bucket)


def _configure(api: HfApi, repo: str, hardware: SpaceHardware | None, maintainer: str) -> str:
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
    for key, value in {"FER_ZOO_HOME": MOUNT, "FER_ZOO_MAINTAINERS": maintainer}.items():
        if key not in present:
            api.add_space_variable(repo, key, value)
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
