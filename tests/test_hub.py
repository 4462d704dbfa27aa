"""Publishing and loading through the real `huggingface_hub` client, against a Hub on loopback."""

import errno
import hashlib
import json
import re
import shutil
import subprocess
import sys
import time
import tomllib
from dataclasses import replace

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from huggingface_hub import HfApi, ModelCard, SpaceCard, constants
from packaging.requirements import Requirement
from PIL import Image

from fer_models import Recognizer, load_model
from fer_models.checkpoints.backbone import Backbone
from fer_models.checkpoints.config import Scores
from fer_models.checkpoints.files import SHIPPED, open_checkpoint
from fer_models.checkpoints.spec import Spec
from fer_models.data import registry
from fer_models.data.fetch import fetch
from fer_models.errors import FerZooError
from fer_models.faces import yunet
from fer_zoo.cli import main
from fer_zoo.publish import cards
from fer_zoo.publish.space import REQUIREMENTS
from leaderboard.results import shipped_results
from tests.fake_hub import TOKEN, Hub
from tests.material import EXAMPLES, ROOT, encoded

NAME, REPO = "gap_svm.fer2013", "owner/fer-zoo-gap_svm.fer2013"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = Hub()
    settings = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_XET": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_TOKEN_PATH": str(tmp_path / "token"),
    }
    for name, value in settings.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", server.url)
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    yield server
    server.shutdown()
    server.server_close()


def publish(*args):
    return main(["publish", *map(str, args), "--owner", "owner"])


def test_round_trip_then_offline(hub, crops, monkeypatch):
    assert publish("models", NAME, "dmtl.fer2013") == 0
    assert hub.items == [REPO, "owner/fer-zoo-dmtl.fer2013"]
    changes = list(hub.changes)
    assert publish("models", NAME, "dmtl.fer2013") == 0
    assert hub.changes == changes

    wanted = Recognizer(NAME).predict_crops(crops)
    addresses = [f"hf-hub:{REPO}", f"hf-hub:{REPO}@{hub.at(REPO, None)[0]}"]
    for offline in (False, True):
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", offline)
        for address in addresses:
            assert np.array_equal(Recognizer(address).predict_crops(crops), wanted)
    assert load_model(addresses[0]).labels == load_model(NAME).labels


@pytest.mark.parametrize("setting", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_a_time_out_that_means_never_still_downloads(hub, monkeypatch, setting):
    assert publish("models", NAME) == 0
    monkeypatch.setattr(constants, setting, 10**9)
    assert Recognizer(f"hf-hub:{REPO}").labels == Recognizer(NAME).labels


def test_the_card_has_code_that_runs(hub, crops, tmp_path, monkeypatch, capsys):
    assert publish("models", NAME) == publish("models", NAME, "--dry-run", tmp_path) == 0
    folder = tmp_path / REPO.partition("/")[2]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == hub.at(REPO, None)[1]

    card = ModelCard.load(folder / "README.md")
    monkeypatch.chdir(folder)
    shutil.copy(EXAMPLES / "eileen_collins.jpg", "photo.jpg")
    Image.fromarray(crops[0]).save("face.jpg")
    capsys.readouterr()
    for code in re.findall(r"```python\n(.*?)```", card.text, re.DOTALL):
        exec(code, {})
    with_package, with_onnx = capsys.readouterr().out.splitlines()
    assert ") happy {" in with_package and with_onnx == "happy"


def card_of(name, source=None, **changes):
    return ModelCard(cards.card(replace(open_checkpoint(name).config, **changes), REPO, source))


def test_a_card_names_only_what_is_on_the_hub_and_has_the_checkpoints_figures():
    board = {r.benchmark: r.metrics for r in shipped_results() if r.entry.name == "distilled.ferplus"}
    scores = {name: Scores(m.faces, m.accuracy, m.mean_recall, m.recall) for name, m in board.items()}
    card = card_of("distilled.ferplus", "git+https://example.org/zoo", scores=scores)
    assert card.data.datasets == ["AutumnQiu/fer2013"]
    assert {result.dataset_type for result in card.data.eval_results} == {"AutumnQiu/fer2013"}
    assert card.data.base_model.startswith("timm/") and card.data["base_model_relation"] == "finetune"
    assert "pip install git+https://example.org/zoo\n" in card.text and "(N, 1, 48, 48), grey" in card.text

    listed = {result.metric_type: result.metric_value for result in card.data.eval_results}
    assert listed == {"accuracy": board["fer2013"].accuracy, "recall": board["fer2013"].mean_recall}
    rows = {cells[1]: cells for line in card.text.splitlines() if len(cells := re.split(r" ?\| ?", line)) > 9}
    for name in ("ferplus", "ckplus"):
        shown, metrics = dict(zip(rows["Benchmark"], rows[name], strict=True)), board[name]
        assert float(shown["Mean recall"]) == metrics.mean_recall
        assert all(shown[label] == f"{recall:.1f}" for label, recall in metrics.recall.items())
    assert shown["neutral"] == "–"


def test_a_users_card_borrows_nothing_and_its_labels_stay_text():
    card = card_of(NAME, spec=Spec(labels=("a|b", "<i>")), scores={}, training={"data": "faces"})
    assert not (card.data.eval_results or card.data.datasets or card.data.base_model)
    assert r"a\|b, \<i\>" in card.text and "pip install ." in card.text


def test_an_adapter_is_published_without_its_backbone(tmp_path, monkeypatch):
    backbone = Backbone("maker/large", "a" * 40, "model.safetensors", 1_500_000_000)
    shipped = open_checkpoint(NAME)
    adapter = replace(shipped, config=replace(shipped.config, backbone=backbone))
    for module in ("models", "space"):
        monkeypatch.setattr(f"fer_zoo.publish.{module}.open_checkpoint", lambda name: adapter)
    assert publish("models", NAME, "--dry-run", tmp_path) == publish("space", "--dry-run", tmp_path) == 0
    folder = tmp_path / f"fer-zoo-{NAME}"
    card = ModelCard.load(folder / "README.md")
    assert (card.data.base_model, card.data["base_model_relation"]) == ("maker/large", "adapter")
    assert "1.5 GB" in card.text and backbone.revision in card.text and not (folder / "model.onnx").exists()
    preloaded = SpaceCard.load(tmp_path / "fer-zoo" / "README.md").data["preload_from_hub"]
    assert preloaded[1:] == [f"maker/large model.safetensors {backbone.revision}"]


def test_a_rate_limit_is_not_blamed_on_the_token(hub, monkeypatch, capsys):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    hub.failing = 429
    assert publish("models", NAME) == publish("space") == 1
    said = capsys.readouterr().err
    assert said.count("429") >= 2 and "wrong" not in said


def test_other_work_on_the_hub_is_published_over_only_when_told(hub, capsys):
    for repo, what in (("owner/fer-zoo", ["space"]), (REPO, ["models", NAME])):
        hub.commit(repo, {"README.md": b"Mine", "app.py": b"mine"})
        changes = list(hub.changes)
        assert publish(*what) == 1 and "--overwrite" in capsys.readouterr().err and hub.changes == changes
        assert publish(*what, "--overwrite") == 0 and hub.at(repo, None)[1]["README.md"] != b"Mine"


def test_two_checkpoints_of_one_name_are_refused(hub, tmp_path, capsys):
    assert publish("models", NAME, shutil.copytree(SHIPPED / NAME, tmp_path / NAME)) == 1
    assert "would both become" in capsys.readouterr().err and not hub.changes


@pytest.mark.parametrize("token", ["hf_wrong", ""])
def test_a_bad_token(hub, monkeypatch, capsys, token):
    monkeypatch.setenv("HF_TOKEN", token)
    assert publish("models", NAME) == publish("space") == 1
    assert capsys.readouterr().err.count("token") >= 2 and not hub.changes


def test_what_cannot_be_loaded_says_why(hub, monkeypatch):
    publish("models", NAME)
    files = hub.at(REPO, None)[1]
    hub.commit("owner/newer", files | {"config.json": b'{"format": 99}'})
    hub.commit("owner/other", {"config.json": b"{}"})
    causes = {"owner/none": "no such repo", f"{REPO}@v9": "no such revision", "owner/newer": "newer format"}
    for address, cause in (causes | {"owner/other": "lacks model.safetensors", "not a name": "not a name"}).items():
        with pytest.raises(FerZooError, match=cause):
            Recognizer(f"hf-hub:{address}")


def test_a_cut_download_is_reported_and_not_kept(hub, monkeypatch):
    publish("models", NAME)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    hub.cut_downloads = True
    with pytest.raises(FerZooError, match="cut short"):
        Recognizer(f"hf-hub:{REPO}")
    hub.cut_downloads = False
    assert Recognizer(f"hf-hub:{REPO}").labels[0] == "angry"


def test_publishing_the_space(hub, made_up_fer2013, monkeypatch):
    made_up_fer2013()
    sent = {}  # bucket contents travel by Xet, which the local Hub doesn't speak
    monkeypatch.setattr(HfApi, "batch_bucket_files", lambda _, bucket, add: sent.update({p: c for c, p in add}))
    assert publish("space") == 0
    files = hub.at("owner/fer-zoo", None)[1]
    metadata = SpaceCard(files["README.md"].decode()).data
    assert (metadata.sdk, metadata.python_version, metadata["hf_oauth"]) == ("gradio", "3.12.12", True)
    assert f"\ngradio=={metadata.sdk_version}\n" in files["requirements.txt"].decode()
    assert {"app.py", "LICENSE", f"fer_models/weights/{NAME}/model.safetensors"} < set(files)
    assert hub.runtime["volumes"] == [{"type": "bucket", "source": "owner/fer-zoo-data", "mountPath": "/data"}]
    assert hub.buckets["owner/fer-zoo-data"] == {"visibility": "private"}
    assert hub.variables == {"FER_ZOO_HOME": {"value": "/data"}, "FER_ZOO_MAINTAINERS": {"value": "owner"}}
    assert json.loads(sent["keys/fer2013.json"])["targets"][:3] == [0, 1, 2]

    changes = list(hub.changes)
    assert publish("space") == 0 and hub.changes == changes and hub.asked_who == 1
    hub.commit("owner/fer-zoo", files | {"demo/removed.py": b""})
    assert publish("space") == 0 and hub.at("owner/fer-zoo", None)[1] == files


def test_the_spaces_pins_meet_the_packages_requirements():
    """If not, run `make pins`."""
    pins = dict(line.split("==") for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#"))
    for needed in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert pins[needed.name] in needed.specifier
    assert {"authlib", "mcp"} < set(pins) and not {"torch", "scipy", "spaces"} & set(pins)


def test_the_detector_is_found_where_a_space_preloads_it(hub, tmp_path, monkeypatch):
    content = b"a detector"
    hub.repos[yunet.REPOSITORY] = [(yunet.REVISION, {yunet.FILE: content})]
    monkeypatch.setattr(yunet, "SHA256", hashlib.sha256(content).hexdigest())
    monkeypatch.delenv("FER_ZOO_DETECTOR", raising=False)
    assert publish("space", "--dry-run", tmp_path) == 0
    repo, file, revision = SpaceCard.load(tmp_path / "fer-zoo" / "README.md").data["preload_from_hub"][0].split()
    huggingface_hub.hf_hub_download(repo, file, revision=revision)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert yunet.locate().read_bytes() == content


def test_zero_gpu(hub):
    assert publish("space", "--zero-gpu") == 0
    files = hub.at("owner/fer-zoo", None)[1]
    assert hub.runtime["hardware"] == {"requested": "zero-a10g"}
    assert b"@spaces.GPU" in files["app.py"] and b"torch" not in files["requirements.txt"]


def test_the_staged_space_is_complete_in_itself(tmp_path):
    assert publish("space", "--dry-run", tmp_path) == 0
    code = "import demo.app, fer_models; demo.app.build(demo.app.Store()); print(fer_models.__file__)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path / "fer-zoo", capture_output=True, text=True)
    assert done.stdout.startswith(str(tmp_path)), done.stderr


def test_fetching_checks_the_content(hub, made_up_fer2013, home):
    dataset = made_up_fer2013()
    shutil.rmtree(home / "datasets")

    def parquet(split, order):
        images = [{"bytes": encoded(Image.fromarray(crop), "PNG")} for crop in split.crops[order]]
        return pd.DataFrame({"image": images, "label": split.targets[order]}).to_parquet()

    for repo, order in (("owner/exact", np.s_[:]), ("owner/shuffled", np.s_[::-1])):
        hub.commit(
            repo, {f"data/{name}-00000-of-00001.parquet": parquet(s, order) for name, s in dataset.splits.items()}
        )
    with pytest.raises(FerZooError, match="not an exact FER2013"):
        fetch("fer2013", "owner/shuffled")
    assert registry.list_datasets() == []
    assert registry.is_reference(fetch("fer2013", "owner/exact"))

    hub.commit("owner/votes", {"votes.csv": b"Usage,neutral\nTraining,10\n"})
    with pytest.raises(FerZooError, match="lacks the columns"):
        fetch("ferplus", f"{hub.url}/owner/votes/resolve/main/votes.csv")


def test_a_space_checks_storage_and_accounts(hub, monkeypatch, home):
    import gradio as gr

    from demo import accounts

    right, wrong = (gr.OAuthToken(token, "", 0) for token in (TOKEN, "hf_wrong"))
    monkeypatch.setenv("SPACE_ID", "owner/fer-zoo")
    monkeypatch.setattr("os.path.ismount", lambda path: str(path) == "/")
    with pytest.raises(FerZooError, match="no lasting storage"):
        accounts.submitter("", right)
    monkeypatch.setattr("os.path.ismount", lambda path: path == home.resolve())
    assert accounts.submitter("", right) == "owner"
    for token, message in ((None, "Sign in"), (wrong, "did not confirm")):
        with pytest.raises(FerZooError, match=message):
            accounts.submitter("", token)

    asked = hub.asked_who
    assert accounts.submitter("", right) == "owner" and hub.asked_who == asked
    accounts.confirmed.expire(time.monotonic() + accounts.CONFIRMED_SECONDS)
    for hub.failing, message in ((429, "limiting how often"), (503, "can't be reached"), (401, "did not confirm")):
        with pytest.raises(FerZooError, match=message):
            accounts.submitter("", right)

    monkeypatch.setenv("FER_ZOO_MAINTAINERS", "owner, second")
    accounts.check_maintainer("owner")
    for account in ("own", ""):
        with pytest.raises(FerZooError, match="Only a maintainer"):
            accounts.check_maintainer(account)


@pytest.mark.parametrize("text", ["# Mine", "---\nsdk: gradio\n---\nMy own Space"])
def test_a_dry_run_leaves_a_folder_of_the_same_name_alone(tmp_path, text):
    (readme := tmp_path / "fer-zoo" / "README.md").parent.mkdir()
    readme.write_text(text)
    assert publish("space", "--dry-run", tmp_path) == 1
    assert readme.read_text() == text


def test_a_dry_run_replaces_its_own_folder_whole_or_not_at_all(tmp_path, monkeypatch):
    command, folder = ("models", NAME, "--dry-run", tmp_path), tmp_path / f"fer-zoo-{NAME}"
    assert publish(*command) == 0
    (folder / "model.onnx").write_bytes(b"older")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("fer_zoo.publish.models.card", full)
        assert publish(*command) == 1
    assert (folder / "model.onnx").read_bytes() == b"older" and list(tmp_path.iterdir()) == [folder]
    assert publish(*command) == 0 and (folder / "model.onnx").read_bytes() != b"older"
    (folder / ".git").mkdir()
    assert publish(*command) == 1 and publish(*command, "--overwrite") == 0 and (folder / ".git").exists()
