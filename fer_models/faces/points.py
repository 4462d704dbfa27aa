"""The mesh's 128 points. Left and right are the viewer's, on an upright face."""

import math

import numpy as np

# Each part's points, by their numbers in MediaPipe's mesh, whose answers the network learned.
_PARTS = {
    # Clockwise from the top of the forehead; the chin is the 19th.
    "outline": "10 338 297 332 284 251 389 356 454 323 361 288 397 365 379 378 400 377 "
    "152 148 176 149 150 136 172 58 132 93 234 127 162 21 54 103 67 109",
    # From the left corner along the upper lip, and back along the lower.
    "outer_lips": "61 185 40 39 37 0 267 269 270 409 291 375 321 405 314 17 84 181 91 146",
    "inner_lips": "78 191 80 81 82 13 312 311 310 415 308 324 318 402 317 14 87 178 88 95",
    # From the outer end along the top, and back along the bottom.
    "left_eye": "33 161 159 157 133 154 145 163",
    "right_eye": "263 388 386 384 362 381 374 390",
    "left_brow": "70 63 105 66 107 55 65 52 53 46",
    "right_brow": "300 293 334 296 336 285 295 282 283 276",
    # Down the middle: between the brows, the nose's root, bridge, tip and base, and above the chin.
    "middle": "9 168 197 4 2 200",
    # The nostril's base and wing, the cheek, and the smile's fold beside the nose and beside the mouth.
    "left_cheek": "98 129 50 206 212",
    "right_cheek": "327 358 280 426 432",
}
IN_MEDIAPIPE = np.array(" ".join(_PARTS.values()).split(), int)
COUNT = len(IN_MEDIAPIPE)
OUTLINE, OUTER_LIPS, INNER_LIPS, LEFT_EYE, RIGHT_EYE, LEFT_BROW, RIGHT_BROW, MIDDLE, LEFT_CHEEK, RIGHT_CHEEK = np.split(
    np.arange(COUNT), np.cumsum([len(part.split()) for part in _PARTS.values()])[:-1]
)
NOSE_TIP = MIDDLE[3]
# For each point, the one that takes its place in a mirror image.
MIRRORED = np.concatenate(
    [
        np.roll(OUTLINE[::-1], 1),
        *(np.roll(lips[::-1], 11) for lips in (OUTER_LIPS, INNER_LIPS)),
        *(RIGHT_EYE, LEFT_EYE, RIGHT_BROW, LEFT_BROW, MIDDLE, RIGHT_CHEEK, LEFT_CHEEK),
    ]
)

WINDOW, FACE_IN_WINDOW = 64, 48  # what the network sees, and the size of a face in it
UPRIGHT = math.radians(30)  # of a face that is turned further in its window, it tells only the roll
EYES = 0.14  # face sizes above its centre
# A face's box is that of its levelled points, grown and moved to where YuNet puts it: medians on FER2013.
_GROWN, _RAISED = (0.98, 1.1), 0.04

_FIVE = np.array([np.eye(COUNT)[part].mean(0) for part in (LEFT_EYE, RIGHT_EYE, MIDDLE[3:4], *OUTER_LIPS[::10, None])])
# From side to side of the face, and from the forehead to below the nose, which a dropped jaw leaves alone.
_AXES = np.zeros((2, COUNT))
_AXES[0, [*OUTLINE[6:12], *RIGHT_EYE]], _AXES[0, [*MIRRORED[OUTLINE[6:12]], *LEFT_EYE]] = 1, -1
_AXES[1, [LEFT_CHEEK[0], RIGHT_CHEEK[0]]], _AXES[1, [OUTLINE[0], MIDDLE[1]]] = 1, -1
_RESTING_PITCH = 2.5  # of that line, on the London Set's resting faces


def mirrored(meshes: np.ndarray) -> np.ndarray:
    """About x = 0."""
    return meshes[..., MIRRORED, :] * (-1, 1, 1)


def five(mesh: np.ndarray) -> np.ndarray:
    """The eyes, the nose's tip and the mouth's corners."""
    return _FIVE @ mesh[:, :2]


def tilt(landmarks: np.ndarray) -> float:
    """Of the line through the eyes, in radians."""
    (x1, y1), (x2, y2) = landmarks[:2].tolist()
    return math.atan2(y2 - y1, x2 - x1)


def box(mesh: np.ndarray, angle: float) -> np.ndarray:
    """x, y, w, h of a box that is to be turned about its centre by `angle`, the face's tilt."""
    cos, sin = math.cos(angle), math.sin(angle)
    level = np.array([[cos, sin], [-sin, cos]]) @ mesh[:, :2].T
    (left, top), (right, bottom) = level.min(1).tolist(), level.max(1).tolist()
    x, y = (left + right) / 2, (top + bottom) / 2 - _RAISED * (bottom - top)
    w, h = _GROWN[0] * (right - left), _GROWN[1] * (bottom - top)
    return np.array([cos * x - sin * y - w / 2, sin * x + cos * y - h / 2, w, h])


def pose(mesh: np.ndarray) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees: towards the right of the face's own picture, up, and clockwise."""
    across, down = (_AXES @ mesh).tolist()
    yaw, pitch = (math.atan2(depth, math.hypot(x, y)) for x, y, depth in (across, down))
    return math.degrees(yaw), -math.degrees(pitch) - _RESTING_PITCH, math.degrees(tilt(five(mesh)))
