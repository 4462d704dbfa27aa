"""Fit what the neutraliser knows: how expressions move the mesh, and how a resting face and a closed mouth look.

Usage: python scripts/fit_neutraliser.py meshes.npz

scripts/label_meshes.py writes that file. FER+ must have been added with `fer-zoo data add`.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from fer_models.data.registry import load_dataset
from fer_models.faces import points as at
from fer_models.faces.neutral import spline
from fer_models.faces.neutral.check import patch
from fer_models.faces.neutral.maps import Maps
from fer_models.faces.neutral.shape import EXPRESSIONS, EYE_CORNERS, FITTED, Head, opening
from fer_models.faces.neutral.skin import CHART_CORNER, CHART_SIZE, CHART_UNIT
from fer_models.faces.neutral.view import grey, pixel_grid, sampled, to_light
from fer_models.labels import ALL
from fer_models.storage import write_bytes

SLIP, GRAIN = 1.5, 0.02  # pixels by which an open mouth is misplaced; the variance allowed for in each of a patch's


def frontal(meshes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    return np.array([Head.of(mesh, usual).shape for mesh in meshes])


def usual_shape(resting: np.ndarray) -> np.ndarray:
    mean = resting.mean(0)
    left, right = mean[EYE_CORNERS[[0, 2]]]
    mean = (mean - (left + right) / 2) / np.linalg.norm(right - left)
    return (mean + at.mirrored(mean)) / 2


def relaxing(shapes: np.ndarray, votes: np.ndarray, usual: np.ndarray) -> dict[str, np.ndarray]:
    shares = dict(zip(ALL, votes.T / 10, strict=False))
    resting, showing = shares["neutral"], {name: shares[name] * (shares[name] >= 0.4) for name in EXPRESSIONS}
    maps = Maps.fit(shapes - usual, resting * (resting >= 0.7), resting <= 0.2, showing)
    return {"basis": maps.basis, "relax": maps.relax}


def shading(photos: np.ndarray, meshes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The resting faces' mean log brightness, on the chart."""
    places = (pixel_grid(*CHART_SIZE) + 0.5) / CHART_UNIT + CHART_CORNER
    terms, charts = spline.terms(places.reshape(-1, 2), usual[:, :2]), []
    for photo, mesh in zip(photos, meshes, strict=True):
        source = terms @ spline.fit(usual[:, :2], mesh[:, :2] * len(photo) - 0.5)
        charts.append(sampled(grey(to_light(photo)), source.reshape(places.shape)))
    mean = np.mean(charts, 0)
    return (mean + mean[:, ::-1]) / 2 - np.median(mean)


def oddness(
    faces: np.ndarray, meshes: np.ndarray, closed: np.ndarray, opened: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """The log ratio of two Gaussians, as a quadratic form: of open mouths a little out of place, and of closed ones."""
    random, forms = np.random.default_rng(0), []
    for chosen, slip in ((closed, 0), (opened, SLIP)):
        patches = []
        for face, mesh in zip(faces[chosen], meshes[chosen] * faces.shape[1], strict=True):
            mesh[:, 1] += random.normal(0, slip)
            patches.append(patch(to_light(face), mesh, usual)[:-1])
            patches.append(patch(to_light(face[:, ::-1]), at.mirrored(mesh) + np.array([len(face), 0, 0]), usual)[:-1])
        spread = np.cov(np.transpose(patches)) + GRAIN * np.eye(len(patches[0]))
        centring = np.c_[np.eye(len(spread)), -np.mean(patches, 0)]
        forms.append(centring.T @ np.linalg.solve(spread, centring))
        forms[-1][-1, -1] += np.linalg.slogdet(spread)[1]
    return (forms[0] - forms[1]) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("meshes", type=Path)
    labelled = np.load(parser.parse_args().meshes)
    resting = ~labelled["london_smiling"]
    london = labelled["london_meshes"][resting][:, at.IN_MEDIAPIPE].astype(float)
    fer = labelled["fer_meshes"][labelled["fer_training"]][:, at.IN_MEDIAPIPE].astype(float)
    votes, seen = load_dataset("ferplus").split("train").extra["votes"], np.isfinite(fer).all((1, 2))

    usual = usual_shape(london)
    shapes = frontal(fer[seen], usual)
    gaps, calm = np.array([opening(shape) for shape in shapes]), votes[seen, ALL.index("neutral")] >= 5
    faces = labelled["fer"][labelled["fer_training"]][seen]
    model = relaxing(shapes, votes[seen], usual)
    model["oddness"] = oddness(faces, fer[seen], calm & (gaps < 0.03), gaps > 0.08, usual)
    model |= {"usual": usual, "shading": shading(labelled["london"][resting], london, usual)}
    write_bytes(FITTED, save({name: np.ascontiguousarray(array, np.float32) for name, array in model.items()}))
    print(f"Wrote {FITTED}, from {seen.sum():,} FER2013 faces and {len(london)} of the London Set.")


if __name__ == "__main__":
    main()
