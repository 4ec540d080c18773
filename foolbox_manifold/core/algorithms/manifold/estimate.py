"""The running estimate of the boundary, and the closest point on it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats
from ...norms import Norm
from ..problem import Problem

KNEE = 0.35  # under L-infinity, values of the normal beyond this many times its rms get the full radius
DOUBT = 1.8  # how strongly probes avoid values whose sign is settled
DIVE = 1.3  # how much steeper the line search's path gets for each unit of negative bend
STEEPEST_BEND = 4
TINY = 1e-30


def directions_of(problem: Problem, patterns: Tensor) -> Tensor:
    """Each flat pattern at length 1 in the attack's norm: scaled under L2, and else as its soft sign."""
    lengths: Tensor = torch.linalg.vector_norm(patterns, dim=-1, keepdim=True).add_(TINY)
    if problem.norm is Norm.L2:
        return patterns / lengths
    return (patterns / lengths.mul_(KNEE / math.sqrt(problem.size))).clamp_(-1, 1)


def gram_of(rows: Tensor) -> Floats:
    return np.array((rows @ rows.T).tolist())


def blend(share: float, row: Tensor, other_share: float, other: Tensor) -> Tensor:
    """share · row + other_share · other, in one operation. Both are shaped (1, size)."""
    return torch.addmm(row, _one(row.device), other, beta=share, alpha=other_share)


@lru_cache(maxsize=8)
def _one(device: torch.device) -> Tensor:
    return torch.ones(1, 1, device=device)


@dataclass(frozen=True)
class Turn:
    """A unit change of the normal that keeps the offset on the plane, and its product with the normal."""

    direction: Tensor
    overlap: float


class Estimate:
    """The plane normal · offset = 1, and `offset`, the adversarial point on it that is closest in the norm.

    Under L-infinity that would be a corner, where small changes to the normal change nothing. The offset
    follows the normal linearly up to a knee instead, which costs about 2% of the distance.

    The pattern and the offset are rows, shaped (1, size), as a request is. Their lengths are followed on the host,
    and `measure` corrects them for what the bounds have cut off.

    Attributes:
        pattern: The normal over `gain`. Under L2 it is the offset.
        bend: How far the boundary recedes towards the original, as a share of the radius, for each squared
            radian that the offset turns at random. It is negative where the adversarial region is a narrow one.
        slack: The squared slope that the last line search likely left unused. The next one finds it again.
    """

    def __init__(self, problem: Problem, offset: Tensor, pattern: Tensor | None = None) -> None:
        """`pattern`, if any, is what the offset is the soft sign of."""
        self._problem = problem
        self._is_l2 = problem.norm is Norm.L2
        self._move_to(offset[None], (offset if pattern is None else pattern)[None])
        self.measure(gram_of(torch.cat([self.offset, self.pattern])))
        # With no pattern, the offset must be the plane's own closest point: the knee starts at its top.
        self._least_knee = 0.0 if self._is_l2 or pattern is not None else self.gain * Norm.LINF.of(offset)
        self.bend, self.slack = 0.0, 0.0

    @property
    def squared_pattern(self) -> float:
        return self.squared_normal / self.gain**2

    def measure(self, gram: Floats) -> None:
        """`gram` is that of the offset and the pattern."""
        (self.squared_offset, product), (_, squared_pattern) = np.maximum(gram, TINY).tolist()
        self.gain: float = 1 / product
        self.squared_normal: float = squared_pattern * self.gain**2

    def in_doubt(self, directions: Tensor) -> Tensor:
        """Under L-infinity, only a value whose sign may still turn is worth a query."""
        if self._is_l2:
            return directions
        return directions / self.pattern.square().add_(self.squared_pattern / (DOUBT * self._problem.size))

    def offset_if(self, turn: Turn, slope: float) -> Tensor:
        """The closest point if the boundary's slope along `turn` were `slope`. On a flat boundary it is
        adversarial if the true slope is at least that, and under L2 these points trace a semicircle."""
        squared, scale = self._turned_length(turn, slope)
        if self._is_l2:
            return self._turned(turn, slope, 1 / (squared * scale))
        normal = self._turned(turn, slope, scale)
        knee = max(self._least_knee, KNEE * scale * math.sqrt(squared / self._problem.size))
        shape = normal.clamp(-knee, knee)
        return shape.div_(normal.mul_(shape).sum())

    def accept(self, turn: Turn, slope: float, offset: Tensor) -> None:
        """Move to `offset`, which is `offset_if(turn, slope)`."""
        squared, scale = self._turned_length(turn, slope)
        self._move_to(offset, offset if self._is_l2 else self._turned(turn, slope, scale))
        self._lengthen(squared * scale**2 / self.squared_normal)
        self.gain = self.squared_normal if self._is_l2 else 1.0

    def swing(self, turn: Turn, slope: float) -> None:
        """Under L2, turn with no claim to a gain: the offset keeps its length."""
        offset = self._turned(turn, slope, math.sqrt(self.squared_offset / self._turned_length(turn, slope)[0]))
        self._move_to(offset, offset)

    def retreat(self, share: float) -> None:
        """Move outward, for when the offset may have been adversarial by luck."""
        self._move_to(self.offset * (1 + share), self.pattern)
        self._lengthen((1 + share) ** -2)
        self.gain = self.squared_normal if self._is_l2 else self.gain / (1 + share)

    def _turned(self, turn: Turn, slope: float, factor: float) -> Tensor:
        """The turned normal, times `factor`."""
        return blend(factor * self.gain, self.pattern, factor * slope, turn.direction)

    def _turned_length(self, turn: Turn, slope: float) -> tuple[float, float]:
        """The turned normal's squared length, and the factor by which it is then lengthened."""
        squared = self.squared_normal + 2 * slope * turn.overlap + slope**2
        # In a narrow region a long turn leaves it, so the path dives inward sooner.
        dive = DIVE * min(max(-self.bend, 0), STEEPEST_BEND)
        return squared, math.sqrt(1 + dive * slope**2 / squared)

    def _lengthen(self, squared_factor: float) -> None:
        self.squared_normal *= squared_factor
        self.squared_offset /= squared_factor

    def _move_to(self, offset: Tensor, pattern: Tensor) -> None:
        # Under L2, what the bounds cut off never reached the model, and is no part of the distance.
        self.offset = self._problem.clip(offset) if self._is_l2 else offset
        self.pattern = self.offset if self._is_l2 else pattern
