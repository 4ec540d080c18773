"""The race for the first adversarial point. Each entrant costs one query, just inside the current radius."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..boundary import FINEST_RADIUS, along, bisect, is_adversarial
from ..problem import Problem, Search
from .estimate import Estimate, directions_of
from .gratings import Wave

FIRST_LEVEL = 0.03  # root mean square
LEVEL_GROWTH = 1.25
MOST_MISSES = 40
NOISE_TRIALS = 20
NEW_INSET, VARIANT_INSET = 0.13, 0.06  # how far inside the radius an entrant is tried
# A winner strides inward until it fails. Its first stride is a multiple of its inset.
FIRST_STRIDE, STRIDE_GROWTH, LONGEST_STRIDE = 1.8, 1.4, 0.5
WINNER_TOLERANCE = 0.25
FINISH_SLACK, FINISH_TOLERANCE = 0.08, 0.05
GUIDE_STEPS = 6


@dataclass(frozen=True)
class Entrant:
    """A pattern, as a row of any length, and its wave if it is a fine grating."""

    pattern: Tensor
    wave: Wave | None = None
    inset: float = NEW_INSET


class Race:
    """Keeps the entrant that is adversarial at the smallest radius.

    Args:
        envelope: What each pattern is multiplied by.
        handicap: The factor by which a fine grating must beat any other pattern.
    """

    def __init__(self, problem: Problem, envelope: Tensor | None = None, handicap: float = 1.0) -> None:
        self._problem, self._envelope, self._handicap = problem, envelope, handicap
        self._reach = problem.norm.diameter(problem.size)
        self._level = FIRST_LEVEL * self._reach
        self.radius = math.inf
        self.leader = Entrant(problem.lower[None])

    @property
    def has_leader(self) -> bool:
        return self.radius < math.inf

    @property
    def pattern(self) -> Tensor:
        """The leader's, flat and within the envelope and the mask."""
        return self._shaped([self.leader])[0]

    def heat(self, entrants: Sequence[Entrant]) -> Search[None]:
        """Try entrants in one request. Until one is adversarial, each miss raises the radius."""
        directions = directions_of(self._problem, self._shaped(entrants))
        radii = [self._trial_radius(entrant) for entrant in entrants]
        answers = yield directions * self._problem.tensor([[radius] for radius in radii])
        for row, (entrant, tried) in enumerate(zip(entrants, radii, strict=True)):
            if not answers[row]:
                self._level = min(self._level * LEVEL_GROWTH, self._reach)
                continue
            # An earlier entrant of this heat may have moved the mark.
            direction, radius = directions[row], min(self._trial_radius(entrant), tried)
            if radius == tried or (yield from is_adversarial(direction * radius)):
                self.radius, self.leader = (yield from _stride_inward(direction, radius, entrant.inset)), entrant

    def enter_reducers(self) -> Search[bool]:
        """One draw from each reducer, or a few steps along its guide. Returns whether a guide leads."""
        problem, guided = self._problem, False
        for subspace in problem.subspaces:
            climb = torch.zeros_like(problem.lower)
            for _ in range(GUIDE_STEPS if subspace.guide else 1):
                if subspace.guide:
                    reached = directions_of(problem, climb) * min(self.radius, self._level / 2)
                    step = subspace.guide(reached, None, problem.generator)
                else:
                    step = problem.draw(subspace, 1)[0]
                climb = climb + problem.masked(torch.nn.functional.normalize(step, dim=0))
                pattern = climb[None]
                entrant = Entrant(pattern if self._envelope is None else pattern / self._envelope, None, VARIANT_INSET)
                yield from self.heat([entrant])
                if self.leader is entrant:
                    guided = subspace.guide is not None
        return guided

    def finish(self) -> Search[Estimate]:
        pattern = self.pattern
        path = along(directions_of(self._problem, pattern))
        radius = yield from bisect(path, (1 - FINISH_SLACK) * self.radius, self.radius, FINISH_TOLERANCE)
        return Estimate(self._problem, path(radius), pattern)

    def _trial_radius(self, entrant: Entrant) -> float:
        if not self.has_leader:
            return self._level
        handicap = self._handicap ** ((self.leader.wave is not None) - (entrant.wave is not None))
        return float(self.radius * (1 - entrant.inset) * handicap)

    def _shaped(self, entrants: Sequence[Entrant]) -> Tensor:
        patterns = torch.cat([entrant.pattern for entrant in entrants])
        return self._problem.masked(patterns if self._envelope is None else patterns * self._envelope)


def _stride_inward(direction: Tensor, radius: float, inset: float) -> Search[float]:
    path, stride = along(direction), FIRST_STRIDE * inset
    while radius > FINEST_RADIUS and (yield from is_adversarial(path(radius * (1 - stride)))):
        radius, stride = radius * (1 - stride), min(STRIDE_GROWTH * stride, LONGEST_STRIDE)
    return (yield from bisect(path, radius * (1 - stride), radius, WINNER_TOLERANCE))


def open_with_noise(problem: Problem) -> Search[Estimate | None]:
    """For inputs that are not images."""
    race = Race(problem)
    yield from race.enter_reducers()
    for trial in range(MOST_MISSES):
        if trial >= NOISE_TRIALS and race.has_leader:
            break
        yield from race.heat([Entrant(problem.normal(1, problem.size))])
    return (yield from race.finish()) if race.has_leader else None
