"""SeRI (Wang, Zuo, Huang, Chen and Qian, 2026)."""

import heapq
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

from torch import Tensor

from ..checks import check_count, check_positive
from ..norms import Norm, unit_rows
from .adba import compare
from .boundary import is_adversarial
from .cgba import CGBA
from .problem import DEFAULT_BUDGET, Algorithm, Problem, Search, Trace

SCALES = (0.2, 1.8)
ROUNDS = 14  # enough to narrow the radius to the authors' one part in 100,000


class Region(NamedTuple):
    """A rectangle of pixels, in all channels."""

    top: int
    bottom: int
    left: int
    right: int

    def of(self, image: Tensor) -> Tensor:
        return image[..., self.top : self.bottom, self.left : self.right]

    def quadrants(self) -> Iterator[Region]:
        rows = pairwise([self.top, (self.top + self.bottom + 1) // 2, self.bottom])
        columns = pairwise([self.left, (self.left + self.right + 1) // 2, self.right])
        return (Region(*vertical, *horizontal) for vertical, horizontal in product(rows, columns))


@dataclass(frozen=True)
class SeRI(Algorithm):
    """Run CGBA for most of the budget, and then move the perturbation's energy into the regions where it counts."""

    norms = (Norm.L2,)

    budget: int = DEFAULT_BUDGET
    cgba_share: float = 0.8

    def __post_init__(self) -> None:
        check_count("max_queries", self.budget)
        check_positive("cgba_share", self.cgba_share)
        if self.cgba_share >= 1:
            raise ValueError(f"cgba_share must be below 1, or SeRI is plain CGBA; got {self.cgba_share!r}")

    def with_budget(self, budget: int) -> SeRI:
        return replace(self, budget=budget)

    def search(self, problem: Problem, trace: Trace) -> Search[None]:
        cgba = CGBA()
        offset, spent = yield from _counted(cgba.start(problem))
        if offset is None:
            return
        while (left := self.cgba_share * self.budget - spent) > 0:
            offset, cost = yield from _counted(cgba.step(problem, trace, offset, most_probes=left))
            spent += cost
        offset = yield from _rescale_regions(problem, offset)
        # A small input runs out of regions.
        offset = yield from cgba.to_boundary(problem, problem.clip(offset))
        while True:
            offset = yield from cgba.step(problem, trace, offset)


def _rescale_regions(problem: Problem, offset: Tensor) -> Search[Tensor]:
    """Weaken or strengthen each region in turn. The boundary lies between `low` and `high` along the pattern."""
    pattern = offset.clone().view(problem.image.shape if problem.is_image else (1, -1))
    low, high = 0.0, Norm.L2.of(offset)
    for region in _strongest_first(pattern):
        for scale in SCALES:
            trial = pattern.clone()
            region.of(trial).mul_(scale)
            directions = [unit_rows(each.flatten()) for each in (pattern, trial)]
            if not (yield from is_adversarial(directions[1] * high)):
                continue
            if low and (yield from is_adversarial(directions[1] * low)):
                trial_wins, low, high = 1, 0.0, low
            else:
                trial_wins, low, high = yield from compare(directions, low, high, ROUNDS)
            if trial_wins:
                pattern.copy_(trial)
                break
    return unit_rows(pattern.flatten()) * high


def _strongest_first(pattern: Tensor) -> Iterator[Region]:
    """The region with the most energy, which then gives way to its quadrants. The caller may rescale it meanwhile."""
    region = Region(0, pattern.shape[-2], 0, pattern.shape[-1])
    waiting: list[tuple[float, Region]] = []
    while True:
        for quadrant in region.quadrants():
            values = quadrant.of(pattern)
            if values.shape[-2:].numel() > 1 and values.any():
                heapq.heappush(waiting, (-Norm.L2.of(values.flatten()), quadrant))
        if not waiting:
            return
        _, region = heapq.heappop(waiting)
        yield region


def _counted[T](search: Search[T]) -> Search[tuple[T, int]]:
    """A search's result, and how many queries it took."""
    queries = 0
    with closing(search):
        try:
            offsets = next(search)
            while True:
                queries += len(offsets)
                offsets = search.send((yield offsets))
        except StopIteration as end:
            return end.value, queries
