"""Runs an algorithm on one image: stops it on time, and has what it found confirmed."""

import math
from contextlib import closing

import torch
from torch import Tensor

from ..algorithms import Algorithm, Problem, Trace
from ..curves import EPSILON_TOLERANCE
from ..status import Status
from .auditor import MOST_REPEATS, RESULT_MARGIN, WIDE_MARGIN, Auditor, Held
from .ledger import Ledger
from .noise import Noise
from .random_models import search_random_model
from .requests import Asking, Purpose, Request, RequestStream

FIRST_AUDIT = 32
QUERIES_A_REPEAT = 128
STEADY_REPEATS = 4  # an audit this long vouches for a fallback
MOST_IDLE_POINTS = 2000  # in a row, each of them asked about before


class Supervisor:
    """Audits fall each time the query count doubles. Their schedule ignores the budget, so a short run is the
    start of a long one.

    Args:
        certified: Whether the ledger's point has passed the streak that a random model demands.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        problem: Problem,
        ledger: Ledger,
        auditor: Auditor,
        threshold: float,
        certified: bool,
    ) -> None:
        self.ledger, self.auditor, self.trace = ledger, auditor, Trace()
        self.status = Status.INTERRUPTED
        self._algorithm, self._problem, self._threshold = algorithm, problem, threshold
        self._certified = (ledger.best, list(ledger.history)) if certified else (None, [])
        self._next_audit = max(FIRST_AUDIT, 2 ** ledger.queries.bit_length())
        self._fallback: Held | None = None

    def run(self) -> Asking[None]:
        ledger, status = self.ledger, Status.BUDGET_SPENT
        if ledger.left > 0:
            yield Request(torch.zeros_like(self._problem.lower)[None], Purpose.SEARCH)
            if ledger.abstentions:
                self.status = Status.ABSTAINED
                return
            if ledger.best is not None and not ledger.best.any():
                status = Status.ALREADY_ADVERSARIAL
                yield from self._confirm()
            else:
                status = yield from self._search()
        if self.auditor.noise is Noise.RANDOM:
            status = yield from self._start_over()
        elif ledger.best is None:
            status = Status.UNCONFIRMED if self.auditor.refuted else Status.NO_START_FOUND
        self.status = Status.CRASHED if self.trace.error else status

    def _search(self) -> Asking[Status]:
        ledger, threshold = self.ledger, self._threshold * (1 + EPSILON_TOLERANCE)
        goal = threshold if self._problem.grid_step else self._threshold * (1 - 2 * RESULT_MARGIN)
        with closing(RequestStream(self._algorithm.search(self._problem, self.trace))) as stream:
            while True:
                status = yield from self._advance(stream, goal)
                closest = ledger.distance
                yield from self._confirm()
                if status is not Status.THRESHOLD_REACHED or ledger.distance <= threshold:
                    return status
                # A wide margin has carried the point back out, so the search must go that much deeper.
                goal = (1 - RESULT_MARGIN) * min(goal, threshold * closest / ledger.distance)

    def _advance(self, stream: RequestStream[Tensor, bool], goal: float) -> Asking[Status]:
        ledger, idle = self.ledger, 0
        while ledger.distance > goal:
            stop = ledger.budget if ledger.best is None else ledger.budget - self.auditor.reserve
            if not stream.waiting or idle > min(ledger.budget, MOST_IDLE_POINTS):
                return Status.CONVERGED
            if ledger.queries >= stop or self.auditor.noise is Noise.RANDOM:
                return Status.BUDGET_SPENT
            if (asked := ledger.queries) >= self._next_audit:
                yield from self._audit(stop)
                continue
            offsets = stream.take(min(stop, self._next_audit, ledger.next_snapshot) - asked)
            distances = yield Request(offsets, Purpose.SEARCH)
            stream.give([distance < math.inf for distance in distances])
            idle = 0 if ledger.queries > asked else idle + len(distances)
        return Status.THRESHOLD_REACHED

    def _audit(self, stop: int) -> Asking[None]:
        ledger, best = self.ledger, self.ledger.best
        repeats = min(max(self._next_audit // QUERIES_A_REPEAT, 2), MOST_REPEATS)
        self._next_audit *= 2
        if best is None or ledger.queries + repeats >= stop:
            return
        if (yield from self.auditor.audit(best, repeats)) and repeats >= STEADY_REPEATS:
            self._fallback = (yield from self.auditor.beyond(best)) or self._fallback

    def _confirm(self) -> Asking[None]:
        best = self.ledger.best
        if best is None or self.auditor.noise is Noise.RANDOM:
            return
        if held := (yield from self.auditor.confirm(best)):
            self.ledger.settle(*held)
        elif self.auditor.refuted:
            self.ledger.reset()

    def _start_over(self) -> Asking[Status]:
        ledger, problem, best = self.ledger, self._problem, self.ledger.best
        ledger.reset(*self._certified)
        if self._fallback and best is not None:
            # Randomness that stayed hidden through several audits is too weak to reach the fallback.
            offset, distance = self._fallback
            ledger.record(offset[None], [distance])
            problem = problem.preferring([best * (1 + WIDE_MARGIN), offset])
        return (yield from search_random_model(self._algorithm, problem, self.trace, ledger, self._threshold))
