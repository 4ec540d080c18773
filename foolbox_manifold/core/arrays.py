"""The border between callers' arrays and torch."""

from collections.abc import Sequence
from typing import Any

import eagerpy as ep
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

type Bounds = tuple[float, float]
type Floats = NDArray[np.float64]
MOST_CHANNELS = 4


def to_torch(array: Any) -> Tensor:
    """A tensor that may share the caller's memory, so it is never written to."""
    if isinstance(array, ep.Tensor):
        array = array.raw
    if isinstance(array, Tensor):
        return array.detach()
    # torch takes neither read-only arrays nor negative strides.
    return torch.from_numpy(np.require(array, requirements=["C", "W"]))


def to_numpy(array: Any) -> NDArray[Any]:
    """Any array, list or pandas object, by position. Unlike a tensor, it may hold text."""
    raw = array.raw if isinstance(array, ep.Tensor) else array
    return raw.numpy(force=True) if isinstance(raw, Tensor) else np.asarray(raw)


def like(template: Any, tensor: Tensor) -> Any:
    """`tensor` as the kind of array that `template` is."""
    if isinstance(template, ep.Tensor):
        return ep.astensor(like(template.raw, tensor))
    if isinstance(template, Tensor):
        return tensor.to(template.device)
    array = tensor.cpu().numpy()
    # A data frame stands for its values.
    is_numpy = isinstance(template, np.ndarray) or hasattr(template, "iloc")
    return array if is_numpy else ep.astensor(template).from_numpy(array).raw


def is_channels_last(shape: Sequence[int], declared: bool | None = None) -> bool:
    """The layout of one input. Its shape outranks the declaration, which frameworks fill in by default."""
    if len(shape) != 3:
        return False
    first, last = shape[0] <= MOST_CHANNELS, shape[2] <= MOST_CHANNELS
    return last if first != last else bool(declared)


def check_within(name: str, values: Tensor, lower: Tensor | float, upper: Tensor | float) -> None:
    """Refuse a batch that holds NaN or leaves the bounds."""
    if not len(values):
        return
    least, most = values.amin(0), values.amax(0)
    if not (least.isfinite().all() and most.isfinite().all()):
        row = int(values.reshape(len(values), -1).isfinite().all(1).int().argmin())
        raise ValueError(f"{name}[{row}] holds NaN or infinity; replace those values or leave it out")
    outside = (least < lower) | (most > upper)
    if not outside.any():
        return
    low, high = (torch.as_tensor(bound).expand_as(least) for bound in (lower, upper))
    if low.min() != low.max() or high.min() != high.max():
        feature = outside.nonzero()[0].tolist()
        name = f"{name} at feature {feature}"
        least, most, low, high = (each[tuple(feature)] for each in (least, most, low, high))
    raise ValueError(
        f"{name} span {float(least.min()):.8g} to {float(most.max()):.8g}, outside the bounds {float(low.min()):.8g} "
        f"to {float(high.max()):.8g}; rescale or clip them, or give the right bounds"
    )


def is_8_bit(inputs: Any, bounds: tuple[Any, Any]) -> bool:
    """Whether they are whole numbers within bounds of 0 and 255."""
    values = to_torch(inputs)
    return bool(np.all(bounds[0] == 0) and np.all(bounds[1] == 255)) and values.equal(values.round())


def channels_first(images: Tensor) -> Tensor:
    """A batch of images in either layout, with or without a channel axis, as (N, C, H, W)."""
    if images.ndim not in (3, 4):
        raise ValueError(f"expected a batch of images, with 3 or 4 axes; got shape {tuple(images.shape)}")
    if images.ndim == 3:
        return images[:, None]
    return images.permute(0, 3, 1, 2) if is_channels_last(images.shape[1:]) else images


def unit_images(images: Any, bounds: Bounds | None = None) -> Tensor:
    """A batch of images as float32 (N, C, H, W) in 0..1. No bounds means 0..255 for uint8, else 0..1."""
    tensor = channels_first(to_torch(images))
    lower, upper = bounds or (0, 255 if tensor.dtype == torch.uint8 else 1)
    tensor = tensor.float()
    check_within("images", tensor, lower, upper)
    return tensor if (lower, upper) == (0, 1) else (tensor - lower) / (upper - lower)
