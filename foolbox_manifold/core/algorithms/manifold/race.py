"""The race for the first adversarial point. Each trial costs one query, just inside the current radius."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ...norms import Norm, root_mean_square, unit_rows
from ..boundary import FINEST_RADIUS, along, bisect, is_adversarial
from ..problem import Problem, Search
from .estimate import Estimate, soft_sign

FIRST_LEVEL = 0.04  # root mean square
LEVEL_GROWTH = 1.25
MOST_MISSES = 40
NOISE_TRIALS = 20
NEW_INSET, VARIANT_INSET = 0.13, 0.06  # how far inside the radius a trial lies
GUIDE_STEPS = 6
# A grating sits in a basin that later steps leave slowly, so it must beat a smooth start by this factor.
GRATING_HANDICAP = 1.9


@dataclass(frozen=True)
class Wave:
    """Frequencies down and across, as shares of the Nyquist frequency, and a colour."""

    down: float
    across: float
    colour: Tensor

    @property
    def frequency(self) -> float:
        return math.hypot(self.down, self.across)


class Race:
    """Keeps the pattern that is adversarial at the smallest radius."""

    def __init__(self, problem: Problem, image: Tensor, envelope: Tensor | float = 1.0) -> None:
        self._problem, self._envelope = problem, envelope
        self._reach = math.sqrt(problem.size) if problem.norm is Norm.L2 else 1.0
        self._level = FIRST_LEVEL * self._reach
        self.radius = math.inf
        self.pattern = torch.zeros_like(image)
        self.wave: Wave | None = None

    def challenge(self, pattern: Tensor, wave: Wave | None, inset: float) -> Search[bool]:
        path = along(self._direction(pattern))
        handicap = GRATING_HANDICAP ** ((self.wave is not None) - (wave is not None))
        radius = self._level if self.radius == math.inf else self.radius * (1 - inset) * handicap
        if not (yield from is_adversarial(path(radius))):
            self._level = min(self._level * LEVEL_GROWTH, self._reach)
            return False
        stride = min(1.8 * inset, 0.25)
        while radius > FINEST_RADIUS and (yield from is_adversarial(path(radius * (1 - stride)))):
            radius, stride = radius * (1 - stride), min(1.4 * stride, 0.5)
        self.radius = yield from bisect(path, radius * (1 - stride), radius, 0.2 if stride < 0.3 else 0.3)
        self.pattern, self.wave = pattern, wave
        return True

    def enter_reducers(self) -> Search[bool]:
        """One draw from each reducer, or a few steps along its guide. Returns whether a guide leads."""
        problem, guided = self._problem, False
        for subspace in problem.subspaces:
            climb = torch.zeros_like(problem.lower)
            for _ in range(GUIDE_STEPS if subspace.guide else 1):
                if subspace.guide:
                    reached = self._direction(climb) * min(self.radius, self._level / 2)
                    step = subspace.guide(reached, None, problem.generator)
                else:
                    step = problem.draw(subspace, 1)[0]
                climb += unit_power(step).view_as(self.pattern).div(self._envelope).flatten()
                if (yield from self.challenge(unit_power(climb).view_as(self.pattern), None, VARIANT_INSET)):
                    guided = subspace.guide is not None
        return guided

    def finish(self) -> Search[Estimate | None]:
        if self.radius == math.inf:
            return None
        path = along(self._direction(self.pattern))
        radius = yield from bisect(path, 0.92 * self.radius, self.radius, 0.025)
        return Estimate(self._problem, path(radius), self._shaped(self.pattern))

    def _shaped(self, pattern: Tensor) -> Tensor:
        return self._problem.masked((pattern.view_as(self.pattern) * self._envelope).flatten())

    def _direction(self, pattern: Tensor) -> Tensor:
        return (unit_rows if self._problem.norm is Norm.L2 else soft_sign)(self._shaped(pattern))


def open_with_noise(problem: Problem) -> Search[Estimate | None]:
    race = Race(problem, problem.lower)
    yield from race.enter_reducers()
    for trial in range(MOST_MISSES):
        if trial >= NOISE_TRIALS and race.radius < math.inf:
            break
        yield from race.challenge(problem.normal(problem.size), None, NEW_INSET)
    return (yield from race.finish())


def unit_power(pattern: Tensor) -> Tensor:
    return pattern / max(root_mean_square(pattern), 1e-12)
