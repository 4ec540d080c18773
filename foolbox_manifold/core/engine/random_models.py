"""The search on a model that disagrees with itself, where one answer proves nothing."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing

import torch
from torch import Tensor

from ..algorithms import Algorithm, Problem, Trace
from ..status import Status
from .ledger import Ledger
from .requests import Asking, Purpose, Request, RequestStream

VOTES = 3
STREAK_PIECES = (4, 4, 8, 16, 32)
STREAK = sum(STREAK_PIECES)  # a point that is adversarial 90% of the time passes one time in 850
MOST_TO_CERTIFY = 6 * STREAK
OUTWARD_SCALES = (1.15, 1.35, 1.7, 2.5, 4.0)


def search_random_model(
    algorithm: Algorithm, problem: Problem, trace: Trace, ledger: Ledger, threshold: float
) -> Asking[Status]:
    """Search afresh on unanimous votes. Only points that pass a long streak enter the ledger."""
    if (yield from _certify(torch.zeros_like(problem.lower), ledger, ledger.budget)):
        return Status.ALREADY_ADVERSARIAL
    trail: list[tuple[Tensor, float]] = []
    with closing(RequestStream(_vote(algorithm, problem, trace, trail))) as stream:
        while True:
            deadline = ledger.next_snapshot
            pause = deadline - min(MOST_TO_CERTIFY, (deadline - ledger.queries) * 2 // 3)
            while stream.waiting and ledger.queries < pause:
                stream.give((yield Request(stream.take(pause - ledger.queries), Purpose.VOTE)))
            yield from _certify_closest(trail, ledger, deadline if stream.waiting else ledger.budget)
            if ledger.distance <= threshold:
                return Status.THRESHOLD_REACHED
            if ledger.left < STREAK or not stream.waiting:
                break
    if ledger.best is None:
        return Status.UNCONFIRMED
    return Status.BUDGET_SPENT if stream.waiting else Status.CONVERGED


def _vote(
    algorithm: Algorithm, problem: Problem, trace: Trace, trail: list[tuple[Tensor, float]]
) -> Generator[Tensor, list[float]]:
    """Run the algorithm. `trail` ends with its closest point, after a few that are each twice as far."""
    with closing(RequestStream(algorithm.search(problem, trace))) as stream:
        while count := stream.waiting:
            offsets = stream.take(count)
            distances = yield offsets
            # The noise of many probes averages out. A single query is a decision, and luck would mislead it.
            if count == 1 and distances[0] < math.inf:
                distances = [max((yield offsets.expand(VOTES - 1, -1)))]
                if distances[0] < (trail[-1][1] if trail else math.inf):
                    if len(trail) > 1 and trail[-2][1] < 2 * trail[-1][1]:
                        trail.pop()
                    trail.append((offsets[0].clone(), distances[0]))
            stream.give([distance < math.inf for distance in distances])


def _certify_closest(trail: list[tuple[Tensor, float]], ledger: Ledger, deadline: int) -> Asking[None]:
    """Move outward from the closest point until one passes, then bisect back towards the last failure."""
    if not trail:
        return
    failed = trail[-1][0]
    for passed, distance in _outward(trail):
        if distance >= ledger.distance:
            return
        if (yield from _certify(passed, ledger, deadline)):
            break
        failed = passed
    else:
        return
    for _ in range(3):
        middle = (failed + passed) / 2
        if (yield from _certify(middle, ledger, deadline)):
            passed = middle
        else:
            failed = middle


def _outward(trail: list[tuple[Tensor, float]]) -> Iterator[tuple[Tensor, float]]:
    closest, distance = trail[-1]
    yield from ((closest * scale, distance * scale) for scale in OUTWARD_SCALES)
    yield from trail[-2::-1]
    yield from ((trail[0][0] * scale, trail[0][1] * scale) for scale in OUTWARD_SCALES)


def _certify(offset: Tensor, ledger: Ledger, deadline: int) -> Asking[bool]:
    if ledger.queries + STREAK > deadline:
        return False
    for count in STREAK_PIECES:
        distance = max((yield Request(offset.expand(count, -1), Purpose.AUDIT)))
        if distance == math.inf:
            return False
    ledger.record(offset[None], [distance])
    return True
