"""A `siglip` checkpoint on a tiny random backbone, which lies in a Hub cache of its own."""

from unittest.mock import patch

REPOSITORY, REVISION, FILE = "owner/tiny-tower", "ab" * 20, "model.safetensors"
OPTIONS = {"size": 32, "channels": 3, "grid": 4, "width": 16, "heads": 2, "ranks": [0, 2]}


def write(folder, labels=("angry", "happy", "neutral"), **options):
    """The checkpoint's folder, and the one for `HF_HUB_CACHE`."""
    import torch
    from safetensors.torch import save_file

    from fer_models import save_model
    from fer_models.checkpoints.backbone import Backbone
    from fer_models.methods.siglip import Siglip

    torch.manual_seed(0)
    module = Siglip(labels, **OPTIONS | options)
    frozen = {name: tensor.detach() for name, tensor in module.named_parameters() if not tensor.requires_grad}
    for name, tensor in module.named_parameters():
        if name.endswith(".up") or name == "head.weight":  # so that the adapter and the face both matter
            torch.nn.init.normal_(tensor, std=1.5 / tensor.shape[1] ** 0.5)

    cache = folder / "hub"
    file = cache / f"models--{REPOSITORY.replace('/', '--')}" / "snapshots" / REVISION / FILE
    file.parent.mkdir(parents=True)
    save_file(frozen | {"text_model.unused": torch.full((9,), torch.nan)}, file)
    module.frozen = Backbone(REPOSITORY, REVISION, FILE, file.stat().st_size)
    with using(cache):
        save_model(module, folder / "siglip.tiny")
    return folder / "siglip.tiny", cache


def using(cache):
    """Make this process use that cache."""
    return patch("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
