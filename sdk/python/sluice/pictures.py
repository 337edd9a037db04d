"""Pillow's images as arrays, by the rules that docs/images.md has for files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_picture(value: object) -> bool:
    return hasattr(value, "getbands")


def _on_plain_ground(pixels: NDArray[Any]) -> NDArray[Any]:
    """From RGBA: over white, unless much of what shows is light; then over black, unless much is dark too."""
    colours, opacity = pixels[..., :3], pixels[..., 3:] / np.float32(255)
    if opacity.min() == 1 or (not opacity.any() and colours.any()):  # the channel is not in use
        return colours
    brightness, tenth = colours.mean(2, keepdims=True) / 255, opacity.sum() / 10
    light, dark = opacity[brightness > 0.8].sum(), opacity[brightness < 0.2].sum()
    ground = 255 if light <= tenth else 0 if dark <= tenth else 128
    blended: NDArray[Any] = np.rint(colours * opacity + ground * (1 - opacity)).astype(np.uint8)
    return blended


def pixels_of(picture: Any) -> NDArray[Any]:
    """[channels, height, width]: bytes, or floats for a picture of more than 8 bits."""
    if picture.mode.startswith("I;16"):
        pixels = np.asarray(picture, np.float32) / 65535
    elif picture.mode in ("I", "F"):
        pixels = np.asarray(picture, np.float32)
    else:
        is_grey = picture.mode in ("1", "L")
        if picture.mode[-1] == "A" or "transparency" in picture.info:
            pixels = _on_plain_ground(np.asarray(picture.convert("RGBA")))[..., : 1 if is_grey else 3]
        else:
            pixels = np.asarray(picture.convert("L" if is_grey else "RGB"))
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def form_of(values: Iterable[Any]) -> tuple[int, bool]:
    """What suits all pictures among them: the number of channels, and whether it takes floats."""
    arrays = [pixels_of(value) for value in values if is_picture(value)]
    return max(map(len, arrays), default=1), any(array.dtype != np.uint8 for array in arrays)


def in_form(pixels: NDArray[Any], channels: int, takes_floats: bool) -> NDArray[Any]:
    """Only ever wider, so that nothing is lost."""
    if takes_floats and pixels.dtype == np.uint8:
        pixels = pixels / np.float32(255)
    return pixels.repeat(channels, 0) if len(pixels) < channels else pixels
