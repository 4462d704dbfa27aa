"""Publishing and loading through the real `huggingface_hub` client, against a Hub on loopback."""

import json
import re
import shutil
import subprocess
import sys

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from huggingface_hub import HfApi, ModelCard, SpaceCard, constants
from PIL import Image

from demo import zoo
from fer_models import Recognizer, load_model
from fer_models.checkpoints.files import SHIPPED
from fer_models.data import registry
from fer_models.data.fetch import fetch
from fer_models.errors import FerZooError
from fer_zoo.cli import main
from tests.fake_hub import TOKEN, Hub
from tests.material import EXAMPLES, encoded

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


def test_the_card_has_the_measured_results_and_code_that_runs(hub, crops, tmp_path, monkeypatch, capsys):
    assert publish("models", NAME) == publish("models", NAME, "--dry-run", tmp_path) == 0
    folder = tmp_path / REPO.partition("/")[2]
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == hub.at(REPO, None)[1]

    card = ModelCard.load(folder / "README.md")
    (listed,) = (r for r in card.data.eval_results if (r.dataset_type, r.metric_type) == ("fer2013", "accuracy"))
    assert listed.metric_value == zoo.accuracy(NAME, "fer2013")
    monkeypatch.chdir(folder)
    shutil.copy(EXAMPLES / "eileen_collins.jpg", "photo.jpg")
    Image.fromarray(crops[0]).save("face.jpg")
    capsys.readouterr()
    for code in re.findall(r"```python\n(.*?)```", card.text, re.DOTALL):
        exec(code, {})
    with_package, with_onnx = capsys.readouterr().out.splitlines()
    assert ") happy {" in with_package and with_onnx == "happy"


def test_a_users_checkpoint_does_not_borrow_our_figures(tmp_path):
    assert publish("models", shutil.copytree(SHIPPED / NAME, tmp_path / NAME), "--dry-run", tmp_path / "out") == 0
    assert not ModelCard.load(tmp_path / "out" / f"fer-zoo-{NAME}" / "README.md").data.eval_results


@pytest.mark.parametrize("token", ["hf_wrong", ""])
def test_a_bad_token(hub, monkeypatch, capsys, token):
    monkeypatch.setenv("HF_TOKEN", token)
    assert publish("models", NAME) == publish("space") == 1
    assert capsys.readouterr().err.count("token") >= 2 and not hub.changes


def test_what_cannot_be_loaded_says_why(hub, monkeypatch):
    publish("models", NAME)
    files = hub.at(REPO, None)[1]
    hub.commit("owner/newer", files | {"config.json": b'{"format": 2}'})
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
    assert b"whl/cpu" in files["requirements.txt"] and b"pytest" not in files["requirements.txt"]
    assert {"app.py", "LICENSE", f"fer_models/weights/{NAME}/model.safetensors"} < set(files)
    assert hub.runtime["volumes"] == [{"type": "bucket", "source": "owner/fer-zoo-data", "mountPath": "/data"}]
    assert hub.buckets["owner/fer-zoo-data"] == {"visibility": "private"}
    assert hub.variables == {"FER_ZOO_HOME": {"value": "/data"}, "FER_ZOO_MAINTAINERS": {"value": "owner"}}
    assert json.loads(sent["keys/fer2013.json"])["targets"][:3] == [0, 1, 2]

    changes = list(hub.changes)
    assert publish("space") == 0 and hub.changes == changes
    hub.commit("owner/fer-zoo", files | {"demo/removed.py": b""})
    assert publish("space") == 0 and hub.at("owner/fer-zoo", None)[1] == files


def test_zero_gpu(hub):
    assert publish("space", "--zero-gpu") == 0
    files = hub.at("owner/fer-zoo", None)[1]
    assert hub.runtime["hardware"] == {"requested": "zero-a10g"}
    assert b"@spaces.GPU" in files["app.py"] and b"whl/cpu" not in files["requirements.txt"]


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
        accounts.submitter(None, right)
    monkeypatch.setattr("os.path.ismount", lambda path: path == home.resolve())
    assert accounts.submitter(None, right) == "owner"
    for token, message in ((None, "Sign in"), (wrong, "did not confirm")):
        with pytest.raises(FerZooError, match=message):
            accounts.submitter(None, token)

    monkeypatch.setenv("FER_ZOO_MAINTAINERS", "owner, second")
    accounts.check_maintainer("owner")
    for account in ("own", ""):
        with pytest.raises(FerZooError, match="Only a maintainer"):
            accounts.check_maintainer(account)


def test_a_dry_run_leaves_a_checkout_of_the_same_name_alone(tmp_path):
    (readme := tmp_path / "fer-zoo" / "README.md").parent.mkdir()
    readme.write_text("# Mine")
    assert publish("space", "--dry-run", tmp_path) == 1
    assert readme.read_text() == "# Mine"
