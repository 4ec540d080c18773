"""The map between the model's inputs and the flat offsets that algorithms work with."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..arrays import check_within, is_channels_last, to_torch
from ..norms import Norm

DITHER_MARGIN = 0.02  # keeps a value that is on the grid where it is
GRID_SLACK = 0.01  # how many levels off the grid a masked value may lie


class Original(NamedTuple):
    """One input on the search's device, with the values that its mask leaves free."""

    values: Tensor
    free: Tensor


class Domain:
    """The originals, and what may be done to them.

    An offset is a flat float32 vector, channels first, in units of the widest feature's range. One unit for
    all features keeps an offset's norm proportional to the distance that the caller measures.

    Offsets lie on `device`. The batch stays where it is, since the whole of it may not fit there.
    """

    def __init__(
        self,
        inputs: Any,
        bounds: tuple[Any, Any],
        *,
        channels_last: bool | None = None,
        mask: Any = None,
        levels: int | None = None,
        norm: Norm = Norm.L2,
        device: torch.device | None = None,
    ) -> None:
        self.originals = originals = to_torch(inputs)
        if not originals.is_floating_point():
            raise ValueError(f"inputs must be floating point, not {originals.dtype}; cast them to float32")
        if originals.ndim < 2 or 0 in originals.shape[1:]:
            raise ValueError(f"inputs must be a batch, shaped (N, ...); got shape {tuple(originals.shape)}")
        self.norm, self.levels, self.device = norm, levels, device or originals.device
        self.channels_last = is_channels_last(originals.shape[1:], channels_last)
        self.shape = tuple(self._channels_first(originals).shape[1:])
        self.size = math.prod(self.shape)
        self._precise = torch.promote_types(originals.dtype, torch.float32)

        self.lower, self.upper = (self._broadcast("bounds", b, originals.shape[1:]).to(self.device) for b in bounds)
        self._span = self.upper.to(self._precise) - self.lower.to(self._precise)
        self.scale = float(self._span.max())
        if not 0 < self.scale < math.inf or (self._span < 0).any():
            raise ValueError(f"bounds must be finite, with the lower below the upper; got {bounds}")
        self._check_within_bounds("inputs", originals)

        self._is_masked, weights = mask is not None, to_torch(1 if mask is None else mask)
        if not (weights >= 0).all():
            raise ValueError("mask must hold 0 where a value is fixed and a positive number elsewhere")
        self._free = self._broadcast("mask", weights != 0, originals.shape, torch.bool)
        # A tensor, since CUDA multiplies by the reciprocal of a plain number, and misses whole levels by a bit.
        self._top_level = self._span.new_tensor((levels or 2) - 1)
        self._rounding = self._rounding_thresholds()
        self._check_mask_on_grid()

    def __len__(self) -> int:
        return len(self.originals)

    @property
    def grid_step(self) -> float:
        """The spacing of the pixel grid in offset units, or 0 without one."""
        return 1 / (self.levels - 1) if self.levels else 0.0

    def accept(self, name: str, points: Any) -> Tensor:
        """Check the caller's starting points."""
        tensor = to_torch(points).to(self.originals)
        if tensor.shape[1:] != self.originals.shape[1:]:
            expected = ", ".join(map(str, self.originals.shape[1:]))
            raise ValueError(f"{name} must be shaped (n, {expected}) like the inputs; got {tuple(tensor.shape)}")
        self._check_within_bounds(name, tensor)
        return tensor

    def original(self, index: int) -> Original:
        return Original(self.originals[index].to(self.device).contiguous(), self._free[index].to(self.device))

    def points(self, offsets: Tensor, owners: Sequence[Original]) -> tuple[Tensor, list[float]]:
        """What the model is shown, within bounds, mask and grid, and each point's distance."""
        originals = torch.stack([owner.values for owner in owners])
        steps = offsets.reshape(-1, *self.shape)
        if self.channels_last:
            steps = steps.permute(0, 2, 3, 1).contiguous()
        if self.scale != 1:
            steps = steps * self.scale
        points = (originals + steps).clamp_(self.lower, self.upper)
        if self.levels:
            points = self._on_grid(points, self._rounding)
        if self._is_masked:
            points = points.where(torch.stack([owner.free for owner in owners]), originals)
        points = points.to(originals.dtype)
        changes = originals.to(self._precise).sub_(points)
        return points, self.norm.of_rows(changes.flatten(1)).tolist()

    def offset_to(self, point: Tensor, original: Original) -> Tensor:
        change = point.to(self.device, self._precise) - original.values.to(self._precise)
        return (self._channels_first(change[None]).flatten() / self.scale).float()

    def room(self, original: Original) -> tuple[Tensor, Tensor]:
        """The least and the greatest offset of each value. Both are 0 where it is masked."""
        lower, upper = self.offset_to(self.lower, original), self.offset_to(self.upper, original)
        if not self._is_masked:
            return lower, upper
        free = self._channels_first(original.free[None]).flatten()
        return lower * free, upper * free

    def unit_image(self, original: Original) -> Tensor:
        return -self.offset_to(self.lower, original).view(self.shape)

    def _check_within_bounds(self, name: str, points: Tensor) -> None:
        check_within(name, points, self.lower.to(points.device), self.upper.to(points.device))

    def _channels_first(self, batch: Tensor) -> Tensor:
        return batch.permute(0, 3, 1, 2) if self.channels_last else batch

    def _broadcast(self, name: str, values: Any, shape: torch.Size, dtype: torch.dtype | None = None) -> Tensor:
        tensor = to_torch(values).to(self.originals.device, dtype or self.originals.dtype)
        try:
            broadcast = tensor.broadcast_to(shape)
        except RuntimeError:
            raise ValueError(f"{name} of shape {tuple(tensor.shape)} cannot broadcast to {tuple(shape)}") from None
        return broadcast.contiguous() if dtype is None else broadcast

    def _on_grid(self, points: Tensor, rounding: Tensor | float) -> Tensor:
        top = self._top_level
        level = ((points - self.lower) / self._span.clamp_min(1e-30) * top + rounding).floor_()
        # In this order, 0..1 gives exactly level / 255 and 0..255 gives whole numbers.
        return (level * self._span / top + self.lower).clamp_(self.lower, self.upper)

    def _rounding_thresholds(self) -> Tensor | float:
        """Under L-infinity, plain rounding would move all values a level at once and hide any smaller gain.
        A fixed dither moves them one by one."""
        if not self.levels or self.norm is Norm.L2:
            return 0.5
        dither = torch.rand(self.originals.shape[1:], generator=torch.Generator().manual_seed(0))
        return (DITHER_MARGIN + (1 - 2 * DITHER_MARGIN) * dither).to(self.device)

    def _check_mask_on_grid(self) -> None:
        if not self.levels or not self._is_masked:
            return
        for original, free in map(self.original, range(len(self))):
            error = (self._on_grid(original.to(self._precise), 0.5).to(original.dtype) - original).abs()
            if (error * ~free).max() > GRID_SLACK * self.scale * self.grid_step:
                raise ValueError(f"masked values lie off the grid of {self.levels} levels; round the inputs first")
