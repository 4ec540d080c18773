"""`mean` and `std`, applied inside a model so that distances stay in pixels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from ...core.arrays import Bounds, is_channels_last
from .options import ModelOptions


@dataclass(frozen=True)
class Normalisation:
    """One value, or one for each channel, in the units of the bounds."""

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    @classmethod
    def of(cls, options: ModelOptions, bounds: Bounds, mean: Any = 0.0, std: Any = 1.0) -> Normalisation:
        """`mean` and `std` are the model's own, which those in `options` replace."""
        lower, upper = bounds
        means = _numbers("mean", mean if options.mean is None else options.mean)
        spreads = _numbers("std", std if options.std is None else options.std)
        if min(spreads) <= 0:
            raise ValueError(f"std must be positive; got {options.std}")
        too_large = not min(lower, -upper) <= min(means) <= max(means) <= upper or max(spreads) > 10 * (upper - lower)
        too_small = upper - lower >= 255 and max(spreads) < 1
        if (too_large or too_small) and (options.mean is not None or options.std is not None):
            raise ValueError(
                f"mean {means} and std {spreads} suit values up to {1 if too_small else 255}, but the bounds are "
                f"{lower:g} to {upper:g}; {'multiply' if too_small else 'divide'} both by 255, or give other bounds"
            )
        return cls(means, spreads)

    def __call__(self, points: Tensor) -> Tensor:
        if self == Normalisation():
            return points
        return (points - _for_each_channel(self.mean, points)) / _for_each_channel(self.std, points)


def _numbers(name: str, given: Any) -> tuple[float, ...]:
    try:
        values = np.ravel(np.asarray(given, dtype=np.float64))
    except TypeError, ValueError:
        values = np.empty(0)
    if not values.size or not np.isfinite(values).all():
        raise ValueError(f"{name} must be a number, or one for each channel; got {given!r:.80}")
    return tuple(values.tolist())


def _for_each_channel(values: tuple[float, ...], points: Tensor) -> Tensor:
    shape = points.shape[1:]
    first = len(shape) == 3 and not is_channels_last(shape)
    channels = 1 if len(shape) == 2 else shape[0 if first else -1]
    if len(values) not in (1, channels):
        raise ValueError(f"mean or std has {len(values)} values, and the inputs have {channels} channel(s)")
    return points.new_tensor(values).view((-1, 1, 1) if first else (-1,))
