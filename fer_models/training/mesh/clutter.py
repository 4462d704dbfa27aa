"""Drawn pictures with no face in them: heaps of shapes, which have the statistics of photos, and hands."""

import math

import cv2
import numpy as np

SIDE = 128


def drawn(count: int, seed: int) -> np.ndarray:
    """(count, SIDE, SIDE) uint8; every second one has a hand, and every fourth is mottled like foliage."""
    random, pictures = np.random.default_rng(seed), []
    for number in range(count):
        picture = cv2.GaussianBlur(_heap(random), (0, 0), random.uniform(0.4, 4 if number % 2 else 2))
        picture = _with_hand(picture, random) if number % 2 else picture
        if number % 4 == 2:
            mottle = sum(_clouds(random, cells, 1) for cells in random.integers(5, 24, 3))
            picture = 0.3 * picture + 90 + 90 * np.tanh(mottle + random.normal(0, 0.4))
        pictures.append(picture * (1 + _clouds(random, 4, 0.2) + _clouds(random, random.integers(8, 64), 0.05)))
    return np.clip(pictures, 0, 255).astype(np.uint8)


def _clouds(random: np.random.Generator, cells: int | np.integer, spread: float) -> np.ndarray:
    coarse = random.normal(0, spread * random.random(), (cells, cells)).astype(np.float32)
    return cv2.resize(coarse, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def _heap(random: np.random.Generator) -> np.ndarray:
    picture = np.full((SIDE, SIDE), random.uniform(0, 255), np.float32)
    slant, scatter = random.uniform(0, 180), random.choice([5, 180])
    for size in np.sort(SIDE * random.uniform(0.14, 1, int(2 ** random.uniform(2, 7.5))) ** 2)[::-1]:
        place, sides = random.uniform(0, SIDE, 2).tolist(), (size, size * random.uniform(0.2, 1) ** 2)
        shape, shade = (place, sides, slant + scatter * random.random()), random.uniform(0, 255)
        if random.random() < 0.5:
            cv2.ellipse(picture, shape, shade, cv2.FILLED)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(shape).astype(np.int32), shade)
    return picture


def _with_hand(picture: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A wrist, a palm and five fingers of three joints each, open or curled, as rounded rods lit from one side."""
    unit, skin = random.uniform(7, 13), random.uniform(60, 230)
    centre, light = complex(SIDE / 2, SIDE / 2), random.normal(0, 0.4, 2)
    rods = [
        (centre + 7j * unit, centre + 1j * unit, 2.8 * unit),
        (centre + 1j * unit, centre - 0.5j * unit, 3.8 * unit),
    ]
    spread, curl = random.uniform(0, 0.3), random.random() < 0.5
    for finger in range(-2, 3):
        joint = centre + unit * (complex(0.95 * finger - 0.5, -1.6) if finger > -2 else complex(-1.8, 0.8))
        angle = -math.pi / 2 + spread * finger - 0.7 * (finger == -2)
        for length in (1.5, 1.1, 0.9):
            angle += random.normal(0, 0.12) + (math.pi * (random.random() < 0.4) if curl else 0)
            rods.append((joint, joint := joint + unit * length * np.exp(1j * angle), unit * random.uniform(0.8, 1.1)))
    for start, end, width in rods:
        rod = np.zeros((SIDE, SIDE), np.float32)
        cv2.line(rod, (round(start.real), round(start.imag)), (round(end.real), round(end.imag)), 1, round(width))
        height = cv2.GaussianBlur(rod, (0, 0), width / 4)
        slope = width * sum(way * rise for way, rise in zip(light, np.gradient(height), strict=True))
        picture = np.where(rod > 0, skin * (0.55 + 0.45 * height + 0.5 * slope), picture * (1 - 0.4 * height))
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), random.uniform(0.5, 1.5))
