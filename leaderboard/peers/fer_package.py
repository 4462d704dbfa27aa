"""The `fer` package through its own API, for `fer-zoo evaluate --python` in an environment that has it."""

import numpy as np
from fer.fer import FER

recogniser = FER(offsets=(0, 0))  # its default margins are for photos, not for ready-cut faces


def predict(crops: np.ndarray) -> list[dict[str, float]]:
    whole = [(0, 0, *crops.shape[1:3])]
    return [recogniser.detect_emotions(np.dstack([crop] * 3), whole)[0]["emotions"] for crop in crops]
