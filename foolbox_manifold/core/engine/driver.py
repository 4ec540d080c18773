"""Packs the requests of many images into full model batches."""

import math
import secrets
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor
from xxhash import xxh3_64_intdigest

from ..algorithms import Problem
from ..checks import check_count
from ..reducers import bind
from .auditor import Auditor
from .domain import Domain, Original
from .ledger import Ledger
from .noise import ModelNoise, Noise
from .plan import Plan
from .requests import Purpose, Queries, Request, RequestStream
from .supervisor import Supervisor
from .task import HeadStart, Outcome, Task, Terms

IMAGES_A_SCOUT = 4
MOST_BORROWED = 1000  # other images tried as starts, so that time stays linear in their number


def full_batch(call_size: int | None, size: int, accelerated: bool, concurrency: int) -> int:
    """How many points keep a model busy. A CPU is fastest while a batch's activations fit its cache, a GPU wants
    far more, and concurrent calls want at least one each."""
    if call_size:
        return call_size * concurrency
    least, most, values = (64, 1024, 2**21) if accelerated else (8, 256, 2**17)
    rows = min(max(1 << int(math.log2(max(values / size, 1))), least), most)
    return math.ceil(rows / concurrency) * concurrency


@dataclass
class _Image:
    """One that is under way. `verdicts` holds those of its search on the pixel grid, by each point's hash."""

    index: int
    original: Original
    supervisor: Supervisor
    stream: RequestStream[Request, float]
    verdicts: dict[int, bool | None] = field(default_factory=dict)


class Driver:
    """One search. Building it checks all the inputs, before any query.

    Attributes:
        queries: How many points the oracle has answered.
    """

    def __init__(self, plan: Plan, task: Task) -> None:
        self._plan, self._task = plan, task
        self.domain = domain = Domain(
            task.inputs,
            task.bounds,
            channels_last=task.channels_last,
            mask=task.mask,
            levels=plan.levels or None,
            norm=plan.norm,
            device=task.device,
        )
        self.seed = secrets.randbits(32) if plan.seed is None else int(plan.seed)
        for queries in task.keep_at:
            check_count("each budget in keep_at", queries)
        self.keep_at = sorted({int(queries) for queries in task.keep_at})
        if task.threshold is not None and not task.threshold >= 0:
            raise ValueError(f"early_stop must be a distance of 0 or more; got {task.threshold}")
        # secml-torch passes inf to mean no threshold.
        self._threshold = task.threshold if task.threshold and task.threshold < math.inf else 0.0

        self._pool = domain.originals[:0] if task.pool is None else domain.accept("the pool", task.pool)
        self._starts = None
        if task.starting_points is not None:
            self._starts = domain.accept("starting points", task.starting_points)
            if len(self._starts) != len(domain):
                raise ValueError(
                    f"got {len(self._starts)} starting points for {len(domain)} inputs; give one for each, "
                    "or pass them as a pool"
                )
        for reducer in plan.reducers:
            reducer.check(domain.shape)

        self.queries = 0
        self._device_type = domain.device.type
        self._autocast = torch.is_autocast_enabled(self._device_type)
        self._accelerated = task.accelerated or self._device_type != "cpu"
        self._batch_size = full_batch(plan.batch_size, domain.size, self._accelerated, task.concurrency)
        self.noise = task.noise or ModelNoise()
        self._unstarted = deque[tuple[int, HeadStart | None]]((index, None) for index in range(len(domain)))
        self._live: dict[int, _Image] = {}  # in the order in which they are to be served

    @property
    def busy(self) -> bool:
        return bool(self._unstarted or self._live)

    def step(self) -> list[Outcome]:
        """Answer one batch, and give the images that have finished. If the oracle raises, nothing has changed."""
        # The caller's autocast is meant for the model. The search's own products need all of float32's digits.
        with torch.autocast(self._device_type, enabled=False):
            self._start_images()
            pieces = self._next_batch()
            if pieces:
                self._serve(pieces)
        for image, _ in pieces:
            self._live[image.index] = self._live.pop(image.index)
        finished = [self._outcome(image) for image in self._live.values() if not image.stream.waiting]
        for outcome in finished:
            del self._live[outcome.index]
        return finished

    def so_far(self) -> Iterator[Outcome]:
        """The best of each image that is under way."""
        return map(self._outcome, self._live.values())

    def restart(self, index: int, head_start: HeadStart) -> None:
        """Drop an image's search, if it is under way, and have a new one go on from `head_start`."""
        if dropped := self._live.pop(index, None):
            dropped.stream.close()
        self._unstarted.appendleft((index, head_start))

    def close(self) -> None:
        for image in self._live.values():
            image.stream.close()

    def _start_images(self) -> None:
        """Only while a batch has room, which keeps memory flat in their number."""
        most = max(self._plan.algorithm.most_at_once(self.domain.size), self._task.concurrency)
        waiting = sum(image.stream.waiting for image in self._live.values()) if self._unstarted else 0
        while self._unstarted and waiting < self._batch_size and len(self._live) < most:
            index, head_start = self._unstarted.popleft()
            self._live[index] = self._start(index, head_start)
            waiting += self._live[index].stream.waiting

    def _next_batch(self) -> list[tuple[_Image, Tensor]]:
        pieces: list[tuple[_Image, Tensor]] = []
        room, concurrency = self._batch_size, self._task.concurrency
        if 1 < concurrency < (waiting := sum(image.stream.waiting for image in self._live.values())):
            # A few rows more would cost a whole further round of calls, so they ride with the next batch.
            room = min(room, waiting - waiting % concurrency)
        for image in self._live.values():
            if not (stream := image.stream).waiting:
                continue
            if stream.request.purpose is not Purpose.ALONE:
                pieces.append((image, stream.take(room)))
                if (room := room - stream.waiting) <= 0:
                    break
            elif not pieces:
                return [(image, stream.take(1))]
        return pieces

    def _serve(self, pieces: list[tuple[_Image, Tensor]]) -> None:
        owners = [image for image, offsets in pieces for _ in range(offsets.shape[0])]
        offsets = torch.cat([offsets for _, offsets in pieces]) if pieces[1:] else pieces[0][1]
        points, distances = self.domain.points(offsets, [image.original for image in owners])
        if math.isnan(sum(distances)):
            raise ValueError("the search produced NaN; check that the reducer returns finite directions")
        if self._plan.levels:
            verdicts, asked = self._ask_about_new(points, owners)
        else:
            verdicts, asked = self._ask(points, owners), [True] * len(owners)
        answers = [d if adversarial else math.inf for d, adversarial in zip(distances, verdicts, strict=True)]

        rows = slice(0, 0)
        for image, piece in pieces:
            rows, ledger = slice(rows.stop, rows.stop + piece.shape[0]), image.supervisor.ledger
            paid = [answer for answer, is_new in zip(answers[rows], asked[rows], strict=True) if is_new]
            ledger.enter(piece if all(asked[rows]) else piece[asked[rows]], paid, image.stream.request.purpose)
            ledger.abstentions += verdicts[rows].count(None)
        # Last, since an algorithm may raise, and by then every answer must be on record.
        unread = iter(answers)
        for image, piece in pieces:
            image.stream.give([next(unread) for _ in range(piece.shape[0])])

    def _ask(self, points: Tensor, owners: list[_Image]) -> list[bool | None]:
        purposes = [image.stream.request.purpose for image in owners]
        with torch.autocast(self._device_type, enabled=self._autocast):
            verdicts = self._task.oracle(Queries(points, [image.index for image in owners], purposes))
        self.queries += len(owners)
        return verdicts

    def _ask_about_new(self, points: Tensor, owners: list[_Image]) -> tuple[list[bool | None], list[bool]]:
        """On the grid many offsets round to one point, and a search pays for it once. Also says which were asked."""
        contents = points.flatten(1).contiguous().cpu().view(torch.uint8).numpy()
        keys = [
            xxh3_64_intdigest(content.data) if image.stream.request.purpose is Purpose.SEARCH else None
            for image, content in zip(owners, contents, strict=True)
        ]
        first_rows: dict[tuple[int, int], int] = {}
        asked = [
            key is None or (key not in image.verdicts and first_rows.setdefault((image.index, key), row) == row)
            for row, (image, key) in enumerate(zip(owners, keys, strict=True))
        ]
        askers = [image for image, is_new in zip(owners, asked, strict=True) if is_new]
        fresh = iter(self._ask(points if all(asked) else points[asked], askers) if askers else ())
        verdicts = []
        for image, key, is_new in zip(owners, keys, asked, strict=True):
            if key is not None and is_new:
                image.verdicts[key] = next(fresh)
            verdicts.append(next(fresh) if key is None else image.verdicts[key])
        return verdicts, asked

    def _start(self, index: int, head_start: HeadStart | None) -> _Image:
        plan, task, domain = self._plan, self._task, self.domain
        terms = task.terms[index] if task.terms else Terms(index, plan.max_queries)
        head = head_start or terms.head_start or HeadStart(0, [], None, certified=False)
        # A search that goes on from another must not draw the same probes again.
        rng = np.random.default_rng([self.seed, task.call + head.queries, terms.number])
        ledger = Ledger(terms.budget, self.keep_at, head.queries)
        auditor = Auditor(
            ledger,
            self.noise,
            index,
            on_grid=bool(plan.levels),
            expects_rounding=self._accelerated,
            lone_calls=task.concurrency == 1,
            is_scout=terms.number % IMAGES_A_SCOUT == 0,
        )
        original = domain.original(index)
        image = domain.unit_image(original)
        problem = Problem(
            image,
            *domain.room(original),
            norm=plan.norm,
            grid_step=domain.grid_step,
            targeted=task.targeted,
            subspaces=[bind(reducer, image) for reducer in plan.reducers],
            offered_starts=lambda: (
                domain.offset_to(start, original) for start in self._offered_starts(index, terms, rng)
            ),
            rng=rng,
            rounds=lambda: auditor.noise is Noise.ROUNDING,
        )
        if head.adversarial is not None:
            best = domain.offset_to(head.adversarial.to(domain.originals), original)
            ledger.reset(best, head.history)
            problem = problem.preferring([best])
        supervisor = Supervisor(plan.algorithm, problem, ledger, auditor, self._threshold, head.certified)
        return _Image(index, original, supervisor, RequestStream(supervisor.run()))

    def _offered_starts(self, index: int, terms: Terms, rng: np.random.Generator) -> Iterator[Tensor]:
        domain = self.domain
        pool = self._pool if terms.starts is None else terms.starts.to(domain.originals)
        if self._starts is not None:
            yield self._starts[index]
        # Shuffled, since pools are often sorted by class.
        for member in rng.permutation(len(pool)):
            yield pool[member]
        if self._task.targeted and not len(pool):
            for other in rng.choice(len(domain), min(len(domain), MOST_BORROWED), replace=False):
                yield domain.originals[other]

    def _outcome(self, image: _Image) -> Outcome:
        supervisor, ledger = image.supervisor, image.supervisor.ledger

        def point(offset: Tensor | None) -> Tensor | None:
            return None if offset is None else self.domain.points(offset[None], [image.original])[0][0]

        return Outcome(
            index=image.index,
            adversarial=point(ledger.best),
            distance=ledger.distance,
            queries=ledger.queries,
            status=supervisor.status,
            history=np.array(ledger.history, dtype=np.float64).reshape(-1, 2),
            snapshots={queries: point(ledger.best_at(queries)) for queries in self.keep_at},
            details=supervisor.trace.details(),
            error=supervisor.trace.error,
            noise=supervisor.auditor.noise,
        )
