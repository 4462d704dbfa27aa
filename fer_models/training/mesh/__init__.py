"""Training the mesh network, from the faces that `scripts/label_meshes.py` labelled."""

import hashlib
from functools import partial
from pathlib import Path

import torch

from fer_models.checkpoints.spec import as_input
from fer_models.errors import InputError
from fer_models.faces import points
from fer_models.storage import write_bytes
from fer_models.training.loop import Batch, Run
from fer_models.training.mesh import clutter, faces, file, windows
from fer_models.training.mesh.network import MeshNetwork
from fer_models.training.recipe import Recipe, Recipes
from fer_models.training.settings import Settings

_SHARED = partial(Recipe, learning_rate=3e-3, betas=(0.9, 0.99), weight_decay=0.03, balance=0.2)
MESH = Recipes(cpu=_SHARED(120, 96), gpu=_SHARED(300, 256))
CLUTTER = 3000  # pictures
SAMPLE = 512  # faces on which a restored network's batch norms are measured


def train(labels: Path, settings: Settings, output: Path) -> dict[str, float]:
    """Write the network as one ONNX file, and give its errors on faces that it has not seen."""
    if output.is_dir() or (output.exists() and not settings.overwrite):
        raise InputError(f"{output} exists. Choose another file as --output, or add --overwrite to replace a file.")
    network, run = fit(labels, settings)
    write_bytes(output, file.export(network, run.stages))
    run.forget()
    return {name: value for name, value in run.stages[-1]["curve"][-1].items() if name.startswith("error")}


def fit(labels: Path, settings: Settings) -> tuple[MeshNetwork, Run]:
    training, held_out = faces.read(labels, device := settings.torch_device())
    scenery = torch.tensor(as_input(clutter.drawn(8 if settings.smoke else CLUTTER, settings.seed)), device=device)
    # Faces that the labeller missed are the hard ones, such as profiles. As a rare class, they come up more often.
    training.fer["targets"] = training.fer["meshed"].long()
    run = Run(
        training.fer,
        held_out.fer,
        settings.chosen_budget(),
        settings.runs / ".state" / "mesh",
        f"{hashlib.sha256(labels.read_bytes()).hexdigest()}{settings.seed}",
        settings.seed,
        smoke=settings.smoke,
        epochs=settings.epochs,
        minutes=settings.minutes,
    )
    torch.manual_seed(settings.seed)
    vary = partial(windows.batch, london=training.london, clutter=scenery)
    if settings.start:
        sample = vary({name: column[:SAMPLE] for name, column in training.fer.items()})["images"]
        network, run.stages = file.restore(Path(settings.start), sample)
        run.lineage += hashlib.sha256(Path(settings.start).read_bytes()).hexdigest()
    else:
        network = MeshNetwork(windows.around(training.london, jitter=False)[0]["meshes"].mean(0))

    def validate() -> dict[str, float]:
        return {f"error_{name}": error(run, network, batch) for name, batch in vars(held_out).items()}

    run.descend("mesh", network, MESH, network.loss, validate, vary)
    return network, run


def error(run: Run, network: MeshNetwork, labelled: Batch) -> float:
    """The points' mean distance from the labeller's, in percent of the distance between the outer eye corners."""
    seen = windows.around(labelled, jitter=False)[0]
    wanted = seen["meshes"][seen["meshed"], :, :2]
    found = run.infer(lambda images: network(images)[2][..., :2], seen["images"][seen["meshed"]])
    apart = (wanted[:, points.LEFT_EYE[0]] - wanted[:, points.RIGHT_EYE[0]]).norm(dim=1)
    return 100 * ((found - wanted).norm(dim=2).mean(1) / apart).mean().item()
