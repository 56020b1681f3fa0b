"""Drawing underwater-looking scenes with exact labels."""

from dataclasses import dataclass

import cv2
import numpy as np

from harness.recipe import Size

THINGS = ("fish", "reef", "starfish")
CLASSES = ("water", *THINGS)
_ATTENUATION = np.array([0.42, 0.13, 0.09], np.float32)
"""Of red, green and blue, per unit of distance."""
_COLOURS = (
    ((255, 215, 50), (235, 235, 215), (250, 240, 110)),
    ((170, 70, 170), (120, 75, 140), (200, 100, 170)),
    ((250, 80, 40), (225, 50, 45), (255, 115, 50)),
)
_MOST_OVERLAP = 0.15


@dataclass(frozen=True)
class Scene:
    image: np.ndarray
    """(H, W, 3) uint8, as seen through the water."""
    clear: np.ndarray
    """The same without attenuation and haze."""
    labels: np.ndarray
    """(H, W) indices into CLASSES."""
    objects: list[tuple[int, np.ndarray]]
    """The index into THINGS and the visible (H, W) bool mask of each."""


def _fish(rng: np.random.Generator) -> np.ndarray:
    depth = rng.uniform(0.38, 0.55)
    along = np.linspace(0, 2.75, 14)
    top = np.stack([0.2 + 0.8 * np.cos(along), -depth * np.sin(along)], 1)
    top[7, 1] *= 1.3  # The dorsal fin.
    half = np.vstack([top, [[-1.0, -depth * rng.uniform(0.8, 1.0)], [-0.88, 0]]])
    return np.vstack([half, half[::-1] * [1, -1]]) * [rng.choice([-1.15, 1.15]), 1.15]


def _reef(rng: np.random.Generator) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    radius = 1 + sum(rng.uniform(0.03, 0.1) * np.sin(lobes * angle + rng.uniform(0, 7)) for lobes in (3, 5, 9))
    return np.stack([radius * np.cos(angle), 0.8 * np.minimum(radius * np.sin(angle), 0.65)], 1) * 1.15


def _starfish(rng: np.random.Generator) -> np.ndarray:
    angle = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    radius = 0.68 + 0.27 * np.cos(5 * angle + rng.uniform(0, 7))
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)


def _noise(rng: np.random.Generator, size: Size, cells: int) -> np.ndarray:
    """Smooth (H, W, 1) values around zero."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), size, interpolation=cv2.INTER_CUBIC)[..., None]


def _place(rng: np.random.Generator, size: Size, kind: int) -> np.ndarray:
    outline = (_fish, _reef, _starfish)[kind](rng)
    turn = rng.uniform(-0.5, 0.5) * (0.3 if kind == 1 else 1)
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    centre = rng.uniform((0.12, (0.15, 0.55, 0.4)[kind]), (0.88, (0.7, 0.88, 0.85)[kind])) * size
    points = outline @ rotation * rng.uniform(0.13, 0.23) * min(size) + centre
    mask = np.zeros((size.height, size.width), np.uint8)
    cv2.fillPoly(mask, [np.round(points * 16).astype(np.int32)], (1,), shift=4)
    return mask.astype(bool)


def draw_scene(rng: np.random.Generator, size: Size) -> Scene:
    """Two to five objects over water and sand, dimmed and hazed by their distance."""
    down = np.linspace(0, 1, size.height, dtype=np.float32)[:, None, None]
    across = np.arange(size.width, dtype=np.float32)[None, :, None] / size.width
    sand = np.clip((down + 0.03 * _noise(rng, size, 4) - rng.uniform(0.55, 0.8)) * 9, 0, 1)
    grain = _noise(rng, size, 48)
    clear = (1 - sand) * np.array([120, 170, 205], np.float32) + sand * (np.array([190, 175, 140]) + 9 * grain)
    distance = (9 - 6.5 * sand).astype(np.float32)
    owner = np.zeros((size.height, size.width), np.uint8)
    kinds: list[int] = []
    wanted = rng.integers(2, 6)
    for _ in range(60):
        kind = int(rng.choice(3, p=(0.45, 0.3, 0.25)))
        mask = _place(rng, size, kind)
        hidden = np.bincount(owner[mask], minlength=len(kinds) + 1)[1:]
        if (hidden > _MOST_OVERLAP * np.bincount(owner.ravel())[1:]).any():
            continue
        stripes = np.sin(across * rng.uniform(70, 130) + 6 * down + rng.uniform(0, 7))
        texture = 1 + (0.16 * stripes, 0.17 * grain, 0.06 * grain)[kind]
        colour = np.array(_COLOURS[kind][rng.integers(3)]) + rng.uniform(-18, 18, 3)
        rim = np.minimum(cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3) / 5, 1)[..., None]
        clear[mask] = (texture * (0.65 + 0.35 * rim))[mask] * colour
        distance[mask] = rng.uniform(0.6, 2.4)
        kinds.append(kind)
        owner[mask] = len(kinds)
        if len(kinds) == wanted:
            break
    veil = rng.uniform((5, 85, 105), (35, 150, 185)) * (1.2 - 0.5 * down + 0.05 * _noise(rng, size, 5))
    through = np.exp(-_ATTENUATION * rng.uniform(0.7, 1.4) * distance)
    haze = 1 - np.exp(-rng.uniform(0.08, 0.2) * distance)
    seen = cv2.GaussianBlur((clear * through * (1 - haze / 2) + veil * haze).astype(np.float32), (0, 0), 0.7)
    seen += 2.5 * rng.standard_normal(seen.shape, np.float32)
    return Scene(
        np.clip(seen, 0, 255).astype(np.uint8),
        np.clip(clear, 0, 255).astype(np.uint8),
        np.array([0, *(kind + 1 for kind in kinds)], np.uint8)[owner],
        [(kind, owner == index + 1) for index, kind in enumerate(kinds)],
    )
