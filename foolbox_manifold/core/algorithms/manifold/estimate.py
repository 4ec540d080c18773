"""The running estimate of the boundary, and the closest point on it."""

import math

import torch
from torch import Tensor

from ...norms import Norm, root_mean_square
from ..problem import Problem

KNEE = 0.3  # under L-infinity, values of the normal beyond this many times its rms get the full radius
FOCUS = 0.9  # how strongly probes avoid values whose sign is settled
DIVE = 1.3  # how much steeper the line search's path gets for each unit of negative bend


def soft_sign(pattern: Tensor) -> Tensor:
    return (pattern / max(KNEE * root_mean_square(pattern), 1e-30)).clamp(-1, 1)


class Estimate:
    """The plane normal · offset = 1, and `offset`, the adversarial point on it that is closest in the norm.

    Under L-infinity that would be a corner, where small changes to the normal change nothing. The offset
    follows the normal linearly up to a knee instead, which costs about 1.5% of the distance.
    """

    def __init__(self, problem: Problem, offset: Tensor, pattern: Tensor | None = None) -> None:
        """`pattern`, if any, is what the offset is the soft sign of."""
        self._problem = problem
        self._is_l2 = problem.norm is Norm.L2
        shape = offset if pattern is None else pattern
        normal = shape / (shape @ offset)
        # With no pattern, the offset must be the plane's own closest point: the knee starts at its top.
        self._least_knee = Norm.LINF.of(normal) if pattern is None else 0.0
        self._move_to(normal, offset)
        self.bend = 0.0
        """How far the boundary recedes towards the original, as a share of the radius, for each squared
        radian that the offset turns at random. It is negative where the adversarial region is a narrow one."""

    def in_doubt(self, directions: Tensor) -> Tensor:
        """Under L-infinity, only a value whose sign may still turn is worth a query."""
        if self._is_l2:
            return directions
        return directions / self.normal.square().mul_(FOCUS * self._problem.size / self.squared_normal).add_(1)

    def across(self, directions: Tensor) -> Tensor:
        """Rows, moved along the offset until the estimate predicts that they change nothing."""
        return directions.addr(directions @ self.normal, self.offset, alpha=-1)

    def turn_towards(self, direction: Tensor) -> Tensor | None:
        """The unit change of normal that keeps the current offset on the plane, if there is one."""
        turn = torch.add(direction, self.normal, alpha=-float(direction @ self.offset))
        length = Norm.L2.of(turn)
        return turn / length if length > 1e-4 * Norm.L2.of(direction) else None

    def offset_if(self, turn: Tensor, slope: float) -> Tensor:
        """The closest point if the boundary's slope along `turn` were `slope`. On a flat boundary it is
        adversarial if the true slope is at least that, and under L2 these points trace a semicircle."""
        return self._turned(turn, slope)[1]

    def accept(self, turn: Tensor, slope: float) -> None:
        self._move_to(*self._turned(turn, slope))

    def _turned(self, turn: Tensor, slope: float) -> tuple[Tensor, Tensor]:
        # In a narrow region a long turn leaves it, so the path dives inward sooner.
        dive = 1 + DIVE * min(max(-self.bend, 0), 4)
        squared = self.squared_normal + dive * slope**2
        normal = torch.add(self.normal, turn, alpha=slope).mul_(math.sqrt(squared / (self.squared_normal + slope**2)))
        if self._is_l2:
            return normal, normal / squared
        knee = max(self._least_knee, KNEE * math.sqrt(squared / self._problem.size))
        shape = normal.clamp(-knee, knee)
        return normal, shape.div_(shape @ normal)

    def _move_to(self, normal: Tensor, offset: Tensor) -> None:
        if self._is_l2:
            # What the bounds cut off never reached the model, and is no part of the distance.
            offset = self._problem.clip(offset)
        self.squared_offset = max(float(offset @ offset), 1e-30)
        self.offset, self.normal = offset, offset / self.squared_offset if self._is_l2 else normal
        self.squared_normal = 1 / self.squared_offset if self._is_l2 else float(normal @ normal)
