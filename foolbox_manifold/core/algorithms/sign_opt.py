"""Sign-OPT (Cheng et al., 2020)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from torch import Tensor

from ..checks import check_count, check_positive
from ..norms import Norm
from .boundary import along, back_from, bisect, estimate_normal, is_adversarial, tighten, useful_tolerance
from .problem import Algorithm, Problem, Search
from .start import find_start

STOCK_STEPS = 1000
STOCK_BUDGET = 20_000
ROUGH = 0.01  # the tolerance that is enough to compare two directions
MOST_LINE_STEPS = 15
LEAST_ALPHA = 1e-4
LEAST_BETA = 1e-8

Ray = tuple[Tensor, float]
"""A direction of length 1 in the attack's norm, and an adversarial radius along it."""


@dataclass(frozen=True)
class SignOPT(Algorithm):
    """Descend on the distance to the boundary along a direction, from the signs of its changes."""

    steps: int | None = None
    num_trial: int = 100
    k: int = 200
    epsilon: float = 0.001
    alpha: float = 0.2
    beta: float = 0.001

    def __post_init__(self) -> None:
        check_count("steps (max_iter in ART)", self.steps, 0, optional=True)
        check_count("num_trial", self.num_trial, 0)
        check_count("k", self.k)
        for name in ("epsilon", "alpha", "beta"):
            check_positive(name, getattr(self, name))

    @property
    def stops_by_itself(self) -> bool:
        return self.steps is not None

    def search(self, problem: Problem) -> Search[None]:
        ray = yield from self._best_start(problem)
        if ray is None:
            return
        (direction, radius), alpha, beta = ray, self.alpha, self.beta
        while True:
            # One query gives the sign of a change only where the radius is this exact.
            radius = yield from tighten(
                along(direction), radius, ROUGH, useful_tolerance(problem, beta / 100)
            )
            if problem.steps == self.steps or (self.stops_by_itself and beta < LEAST_BETA):
                return
            offset = direction * radius
            radial = direction if problem.norm is Norm.L2 else None
            descent = yield from estimate_normal(
                problem, offset, self.epsilon * Norm.L2.of(offset), self.k, radial
            )
            (direction, radius), alpha = yield from _line_search(problem, (direction, radius), descent, alpha)
            if alpha < LEAST_ALPHA:
                alpha, beta = 1.0, beta / 10
            problem.steps += 1

    def _best_start(self, problem: Problem) -> Search[Ray | None]:
        start = yield from find_start(problem)
        if start is None:
            return None
        path, radius = back_from(start, problem.norm)
        best = _ray(problem, path((yield from bisect(path, 0, radius, ROUGH))))
        for _, rival in zip(range(self.num_trial - 1), _rivals(problem), strict=False):
            best = (yield from _if_closer(_ray(problem, rival)[0], best[1])) or best
        return best


def _rivals(problem: Problem) -> Iterator[Tensor]:
    """The rest of the pool in a targeted run, and otherwise Gaussian directions."""
    if problem.targeted:
        yield from islice(map(problem.clip, problem.offered_starts()), 1, None)
        return
    while True:
        noise = problem.draw(problem.subspace, 1)[0]
        yield noise if problem.norm is Norm.L2 else noise.sign()


def _ray(problem: Problem, offset: Tensor) -> Ray:
    length = problem.norm.of(offset)
    return offset / max(length, 1e-30), length


def _if_closer(direction: Tensor, radius: float) -> Search[Ray | None]:
    """A direction that is not adversarial at the current radius costs one query, not a search."""
    if not (yield from is_adversarial(direction * radius)):
        return None
    return direction, (yield from tighten(along(direction), radius, 2 * ROUGH, ROUGH / 4))


def _line_search(problem: Problem, ray: Ray, descent: Tensor, alpha: float) -> Search[tuple[Ray, float]]:
    """Double the step while it helps; if the first does not, quarter it until one does."""
    direction, best = ray[0], ray
    descent = descent * Norm.L2.of(direction)

    def turned(step: float) -> Tensor:
        moved = direction + step * descent
        return _ray(problem, moved if problem.norm is Norm.L2 else moved.clamp(-1, 1))[0]

    for _ in range(MOST_LINE_STEPS):
        if not (closer := (yield from _if_closer(turned(alpha), best[1]))):
            break
        best, alpha = closer, alpha * 2
    while best is ray and alpha >= LEAST_ALPHA:
        alpha /= 4
        best = (yield from _if_closer(turned(alpha), best[1])) or ray
    return best, alpha
