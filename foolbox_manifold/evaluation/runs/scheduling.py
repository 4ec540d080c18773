"""Which images get how many queries."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...core.curves import within
from ...core.status import Status
from .jobs.job import PNG_QUERIES

type Grants = dict[int, int]
"""The budget that each of some images is to reach."""

SETTLED = (Status.ALREADY_ADVERSARIAL, Status.ABSTAINED, Status.SKIPPED, Status.CONVERGED, Status.CRASHED)
STOPPED_SHORT = (Status.INTERRUPTED, Status.THRESHOLD_REACHED)
FIRST_GRANT = 32
GROWTH = 1.5
LEAP_SHARE = 0.5  # of what an even split of the rest would give
LEAST_GRANT = 16  # confirming the result would take most of a smaller one
ROUND_SHARE = 0.2  # of the unbroken images, so that the number of rounds does not grow with the data
SOON, FULL_ROUND = 3, 32  # images whose turn would come soon join a small round, to fill the batches
# An image's queries count for (1 + STEEPNESS · ln(distance / epsilon)) ^ EXPONENT times as much.
STEEPNESS, EXPONENT = 10, 1.5


@dataclass(frozen=True, slots=True)
class Standing:
    """How far one attack has come on one image.

    Attributes:
        searched: How many queries a replay is sure to give for nothing.
        paid: How many the model has answered.
        lacks_points: Whether an adversarial that the run is to report was not kept, and a replay can give it.
    """

    status: Status
    correct: bool | None
    budget: int
    distance: float
    searched: int
    paid: int
    model_is_random: bool
    lacks_points: bool

    @property
    def reached(self) -> int:
        return self.searched if self.status in STOPPED_SHORT else self.budget


def even_split(standings: list[Standing], budget: int) -> Grants:
    """The same budget for all. A stored run that is longer is never cut."""
    return {
        index: budget if each.status in STOPPED_SHORT else max(budget, each.budget)
        for index, each in enumerate(standings)
        if each.lacks_points or each.status in STOPPED_SHORT or (each.status not in SETTLED and each.budget < budget)
    }


def nearest_first(standings: list[Standing], total: int, most: int, epsilons: list[float]) -> Iterator[Grants]:
    """Rounds of grants to the images that are likeliest to fall within their next epsilon, until `total` is spent.
    `standings` must be brought up to date between them."""
    while True:
        left = total - sum(each.paid for each in standings)
        # Every image is looked at before any gets more.
        if fresh := [index for index, each in enumerate(standings) if each.correct is None and not each.searched]:
            first = min(FIRST_GRANT, most, left // len(fresh) - PNG_QUERIES)
            grants = dict.fromkeys(fresh, first) if first > 0 else {}
        else:
            grants = _next_round(standings, left, most, epsilons)
        if not grants:
            return
        yield grants


def _next_round(standings: list[Standing], left: int, most: int, epsilons: list[float]) -> Grants:
    waits = {index: _wait(each, most, epsilons) for index, each in enumerate(standings)}
    queue = sorted((index for index, wait in waits.items() if wait < math.inf), key=waits.__getitem__)
    grants: Grants = {}
    soon = sum(waits[index] <= SOON * waits[queue[0]] for index in queue[:FULL_ROUND])
    # Each return to an image replays it and confirms its result, so where queries are plenty it skips rungs.
    leap = int(LEAP_SHARE * left / max(len(queue), 1))
    for index in queue[: max(math.ceil(ROUND_SHARE * len(queue)), soon)]:
        each = standings[index]
        wanted = min(_rung_above(max(each.reached, leap)), most)
        budget = min(wanted, each.searched + left - PNG_QUERIES)
        if budget == wanted or budget >= each.reached + LEAST_GRANT:
            grants[index] = budget
            left -= max(budget - each.searched, 0) + PNG_QUERIES
    return grants


def _wait(standing: Standing, most: int, epsilons: list[float]) -> float:
    """The least goes next. It is inf where more queries can change no figure."""
    if standing.status is Status.INTERRUPTED or standing.lacks_points:
        return 0
    beyond = [epsilon for epsilon in epsilons if epsilon and not within(np.array(standing.distance), epsilon)]
    if not beyond or standing.status in SETTLED or standing.reached >= most:
        return math.inf
    # An image with no start yet waits as one that is twenty times too far does.
    gap = math.log(standing.distance / max(beyond)) if standing.distance < math.inf else 3
    return float(standing.reached * (1 + STEEPNESS * gap) ** EXPONENT)


def _rung_above(queries: int) -> int:
    """Fixed rungs, so that a stopped run takes up the grants that it had."""
    rung = FIRST_GRANT
    while rung <= queries:
        rung = round(rung * GROWTH)
    return rung
