"""Moving the mesh's lips onto the edges that the pixels show. The mesh alone can be off by a thin lip's height."""

from functools import cache

import cv2
import numpy as np

from fer_models.faces import points as at
from fer_models.faces.neutral.shape import CORNERS, LOWER_INNER, LOWER_OUTER, UPPER_INNER, UPPER_OUTER, opening
from fer_models.faces.neutral.view import UNIT, around_mouth, blur, grey, ramp, sampled

SHIFTS = np.arange(-10, 10.1, 0.5)  # that a point may take, downwards, in the view's pixels
DOUBT = 0.025 * UNIT  # the mesh's usual error
SHUT, AJAR = 0.028 * UNIT, 0.1 * UNIT  # lips meet if this close with no teeth near, or that close with only red between
WIDE = 0.23 * UNIT
LIP, SKIN = (0.3, 1.2), (1.5, 2)  # where they are sampled, in lips' heights from the inner edge
BINS = 32


def refined(light: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The points, with the lips' inner edges where the teeth and the dark begin, or on the line where they meet."""
    part = around_mouth(points)
    corner = part[1].start, part[0].start
    return _refined(light[part], points - corner) + corner


def _refined(light: np.ndarray, points: np.ndarray) -> np.ndarray:
    plain = blur(grey(light), 0.7)
    colours = cv2.merge([plain, light[..., 0] - light[..., 1]])  # brightness and redness
    valley = cv2.GaussianBlur(plain, (1, 0), sigmaX=0, sigmaY=3) - plain
    slope = np.abs(cv2.Sobel(colours, -1, 0, 1)) @ np.array([1, 2], np.float32)
    upper, lower = _inner_edges(points)
    groove, moved = _beside(valley, (upper + lower) / 2), points

    # Without colour, dark lips look like the mouth's inside, so the mesh is trusted more.
    coloured = np.abs(colours[..., 1]).mean() > 0.05
    for _ in range(2 if coloured else 1):  # the second time, from better samples of the colours
        if _shut(colours, moved):
            break
        edges = []
        for line, other, inwards in ((upper, lower, 1), (lower, upper, -1)):
            # The evidence for all that lies on the mouth's side of each shift, to just past the opening's middle.
            near = inwards * SHIFTS < np.abs(other - line)[:, 1:] / 2 + 4
            odds = np.where(near, _beside(_mouth_odds(colours, moved, inwards < 0), line), 0)[:, ::-inwards]
            scores = 0.5 * (odds.cumsum(1) - odds / 2)[:, ::-inwards]
            scores += 3 * _scaled(_beside(slope, line), 0.2) + 2 * _scaled(_beside(valley, line), 0.1)
            scores[[0, -1]] = 3 * _scaled(groove[[0, -1]], 0.15)
            edges.append(_best(line, scores if coloured else scores / 2))
        moved = _with_edges(points, *edges)
    if _shut(colours, moved):
        seam = _best((upper + lower) / 2, 8 * _scaled(groove, 0.1))
        return _with_edges(points, seam, seam)
    return moved


def _inner_edges(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return points[np.r_[CORNERS[0], UPPER_INNER, CORNERS[1]]], points[np.r_[CORNERS[0], LOWER_INNER, CORNERS[1]]]


def _with_edges(points: np.ndarray, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """The outer edges follow the inner ones most of the way."""
    moved = points.copy()
    moved[CORNERS] = (top + bottom)[[0, -1]] / 2
    moved[at.INNER_LIPS[[0, 10]]] += (moved - points)[CORNERS]
    moved[UPPER_INNER], moved[LOWER_INNER] = top[1:-1], bottom[1:-1]
    moved[LOWER_INNER, 1] = np.maximum(top, bottom)[1:-1, 1]
    up, down = ((moved - points)[lip, 1] for lip in (UPPER_INNER, LOWER_INNER))
    moved[UPPER_OUTER, 1] += np.minimum(0.85 * up, 0.4 * up)
    moved[LOWER_OUTER, 1] += np.maximum(0.85 * down, 0.6 * down)
    return moved


def _shut(colours: np.ndarray, points: np.ndarray) -> bool:
    gap, top, bottom = opening(points), points[UPPER_INNER[2:7]], points[LOWER_INNER[2:7]]
    lip, skin = (np.median(_between(colours, points[LOWER_INNER], points[LOWER_OUTER], *on), 0) for on in (LIP, SKIN))
    if gap < SHUT:
        around = _between(colours, top - (0, DOUBT), bottom + np.array([0, DOUBT]), 0, 1)
        return ((around[:, 1] < skin[1] - 0.03) & (around[:, 0] > lip[0] - 0.4)).mean() < 0.15  # of teeth
    return gap < AJAR and _is_red(_between(colours, top, bottom, 0.1, 0.9), skin, lip[0] - 0.9).mean() > 0.8


def _is_red(samples: np.ndarray, skin: np.ndarray, darkest: float) -> np.ndarray:
    return (samples[:, 1] > skin[1] + 0.04) & (samples[:, 0] > darkest)


def _mouth_odds(colours: np.ndarray, points: np.ndarray, lower: bool) -> np.ndarray:
    """Each pixel's log odds of being inside the mouth, and not on this lip."""
    inner, outer = (points[LOWER_INNER], points[LOWER_OUTER]) if lower else (points[UPPER_INNER], points[UPPER_OUTER])
    lip, skin = _between(colours, inner, outer, *LIP), np.median(_between(colours, inner, outer, *SKIN), 0)
    mouth = _between(colours, *_inner_edges(points), 0.1, 0.9)
    level = np.quantile(lip[:, 0], 0.35)
    # What is red is the lip, wherever the mesh has it; unless it may be the upper gum, or a wide mouth's tongue.
    sure = lower and opening(points) < WIDE
    if sure and (red := _is_red(mouth, skin, level - 0.45)).mean() < 0.9:
        mouth, lip = mouth[~red], np.r_[lip, mouth[red][::2]]
    darker, redder = level - colours[..., 0], colours[..., 1] - skin[1]
    flesh = (1 if sure else 0.3) * ramp(redder, 0, 0.08) * ramp(darker, 0.5, 0.25)
    return _odds(colours, mouth, lip) + ramp(darker, 0.35, 0.7) + ramp(redder, 0, -0.08) - flesh - 0.1


def _scaled(scores: np.ndarray, least: float) -> np.ndarray:
    """So that each point's best is about 1, unless they are all faint."""
    return scores / max(least, scores.max(1).mean())


@cache
def _filling(count: int) -> np.ndarray:
    """The matrix that puts five more points between each two of a line's."""
    return np.maximum(0, 1 - np.abs(np.linspace(0, count - 1, 6 * count - 5)[:, None] - np.arange(count)))


def _beside(image: np.ndarray, line: np.ndarray) -> np.ndarray:
    """For each point and shift, the picture's mean along that stretch of the shifted line."""
    shares = _filling(len(line)).T
    places = (shares.T @ line)[:, None] + SHIFTS[:, None] * (0, 1)
    return shares @ sampled(image, places - 0.5) / shares.sum(1, keepdims=True)


def _between(colours: np.ndarray, one: np.ndarray, other: np.ndarray, start: float, end: float) -> np.ndarray:
    """The colours from a share `start` of the way from one line to the other, up to the share `end`."""
    share = np.linspace(start, end, 12)[:, None, None]
    return sampled(colours, _filling(len(one)) @ (one + share * (other - one)) - 0.5).reshape(-1, 2)


def _odds(colours: np.ndarray, mouth: np.ndarray, lip: np.ndarray) -> np.ndarray:
    """By how often each pixel's colour is among the samples of the one and of the other."""
    centre, spread = np.median(lip, 0), np.maximum(np.r_[mouth, lip].std(0), (0.1, 0.04))
    to_bins, densities = np.c_[np.diag(4 / spread), BINS / 2 - 4 * centre / spread], []
    for samples in (mouth, lip):
        x, y = (samples @ to_bins[:, :2] + to_bins[:, 2]).round().clip(0, BINS - 1).astype(int).T
        counts = np.bincount(BINS * y + x, minlength=BINS**2).reshape(BINS, BINS)
        densities.append(blur(counts / len(samples), 1) + 3e-4)
    odds = np.log(densities[0] / densities[1]).clip(-1.5, 2).astype(np.float32)
    return sampled(odds, cv2.transform(colours, to_bins))


def _best(line: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The line with the shifts that score most together, while staying small and alike (Viterbi)."""
    scores = scores - 0.5 * (SHIFTS / DOUBT) ** 2
    bend = 0.6 * (SHIFTS[:, None] - SHIFTS) ** 2
    total, trail = scores[0], []
    for row in scores[1:]:
        trail.append((total - bend).argmax(1))
        total = row + (total - bend).max(1)
    path = [total.argmax()]
    for step in reversed(trail):
        path.append(step[path[-1]])
    return line + np.convolve(np.pad(SHIFTS[path[::-1]], 1, "edge"), (0.25, 0.5, 0.25), "valid")[:, None] * (0, 1)
