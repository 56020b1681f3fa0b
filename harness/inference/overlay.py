"""A prediction painted over its image at full size, with a legend."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from harness.data.masks import Colour
from harness.inference.prediction import Prediction

OPACITY = 0.4
STRIP_ROWS = 256
LEGEND_LINES, LEGEND_LETTERS = 12, 32


def _paint(canvas: np.ndarray, regions: np.ndarray, table: np.ndarray) -> None:
    """Region 0, the background, stays as it is. The others get a tint and an outline, strip by strip."""
    reach = max(1, round(max(regions.shape) / 1500))
    kernel = np.ones((2 * reach + 1,) * 2, np.uint8)
    for top in range(0, len(regions), STRIP_ROWS):
        strip, own = canvas[top : top + STRIP_ROWS], regions[top : top + STRIP_ROWS]
        if not own.any():
            continue
        first, colours, inside = max(0, top - reach), table.take(own, 0), (own > 0).view(np.uint8)
        steps = cv2.morphologyEx(regions[first : top + STRIP_ROWS + reach], cv2.MORPH_GRADIENT, kernel)
        cv2.copyTo(cv2.addWeighted(strip, 1 - OPACITY, colours, OPACITY, 0), inside, strip)
        cv2.copyTo(colours, inside & (steps[top - first :][: len(own)] > 0), strip)


def _add_legend(canvas: np.ndarray, lines: list[tuple[str, Colour | None]]) -> None:
    """In the top left corner, unless it would hide much of the image."""
    side = max(11, round(max(canvas.shape) / 70))
    font, pitch = ImageFont.load_default(side), round(1.4 * side)
    width = round(max(font.getlength(text) for text, _ in lines)) + 2 * pitch
    height = pitch * len(lines) + side // 2
    if 2 * width > canvas.shape[1] or 2 * height > canvas.shape[0]:
        return
    corner = Image.fromarray(canvas[:height, :width] // 3)
    draw = ImageDraw.Draw(corner)
    for index, (text, colour) in enumerate(lines):
        middle = side // 4 + pitch * (index + 0.5)
        draw.rectangle((0.5 * side, middle - 0.4 * side, 1.3 * side, middle + 0.4 * side), colour, colour or "grey")
        draw.text((1.8 * side, middle), text, "white", font, "lm")
    canvas[:height, :width] = corner


def draw_overlay(image: np.ndarray, prediction: Prediction, colours: Sequence[Colour]) -> np.ndarray:
    canvas, semantic = np.array(image, order="C"), prediction.task == "semantic"
    table = colours if semantic else [(0, 0, 0), *(colours[each.label] for each in prediction.instances)]
    _paint(canvas, prediction.mask, np.array(table, np.uint8))
    amounts = list((prediction.cover if semantic else prediction.counts).values())
    lines: list[tuple[str, Colour | None]] = []
    for label in sorted(range(len(amounts)), key=lambda label: -amounts[label])[:LEGEND_LINES]:
        name = " ".join(prediction.classes[label].split())[:LEGEND_LETTERS]
        amount = f"{amounts[label]:.1f}%" if semantic else f"{amounts[label]}{'+' * prediction.capped}"
        if amounts[label] >= 0.05:
            lines.append((f"{name}  {amount}", None if semantic and label == 0 else colours[label]))
    if lines:
        _add_legend(canvas, lines)
    return canvas
