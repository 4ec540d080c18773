"""Inputs as 8-bit pictures."""

import io
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .arrays import Bounds, channels_first, is_channels_last

TOP_LEVEL = 255


def is_picture(shape: Sequence[int]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and shape[2 if is_channels_last(shape) else 0] in (1, 3))


def as_levels(image: Tensor, bounds: Bounds) -> Tensor:
    return (image - bounds[0]) * TOP_LEVEL / (bounds[1] - bounds[0])


def from_levels(levels: Tensor, bounds: Bounds) -> Tensor:
    return (levels.float() * (bounds[1] - bounds[0]) / TOP_LEVEL + bounds[0]).clamp_(*bounds)


def is_on_grid(levels: Tensor) -> bool:
    """Whether they are whole numbers, but for float32's rounding."""
    return bool(((levels - levels.round()).abs() < 1e-3).all())


def resized(image: Tensor, height: int, width: int) -> Tensor:
    """The middle of a (C, H, W) image, as much of it as has those proportions, at that size."""
    scale = min(image.shape[1] / height, image.shape[2] / width)
    rows, columns = max(round(height * scale), 1), max(round(width * scale), 1)
    middle = image.narrow(1, (image.shape[1] - rows) // 2, rows).narrow(2, (image.shape[2] - columns) // 2, columns)
    scaled = torch.nn.functional.interpolate(middle[None], (height, width), mode="bicubic", antialias=True)
    return scaled[0].clamp(image.min(), image.max())


def to_png(levels: Tensor) -> bytes:
    pixels = channels_first(levels[None])[0].permute(1, 2, 0).squeeze(2).round().clamp(0, TOP_LEVEL).byte()
    file = io.BytesIO()
    Image.fromarray(pixels.cpu().numpy()).save(file, "PNG")
    return file.getvalue()


def from_png(content: bytes, shape: Sequence[int], bounds: Bounds) -> Tensor:
    pixels = torch.from_numpy(np.atleast_3d(np.array(Image.open(io.BytesIO(content)))))
    pixels = pixels if is_channels_last(shape) else pixels.permute(2, 0, 1)
    return from_levels(pixels, bounds).reshape(*shape).contiguous()
