"""Asks about an image's best point again, to learn whether the model's answers can be trusted."""

import math
from collections.abc import Iterator
from itertools import count, cycle

import torch
from torch import Tensor

from .ledger import Ledger
from .noise import ModelNoise, Noise
from .requests import Asking, Purpose, Request

# Offsets are scaled outward by these shares, since the closest point is the most fragile.
AUDIT_MARGIN = 1e-4  # clear of float32's rounding, but not of coarser rounding or of randomness
RESULT_MARGIN = 3e-3
LEAST_BAND_MARGIN = 1e-2
WIDE_MARGIN = 2e-2
WIDEST_MARGIN = 0.8  # unless the point itself fails

MOST_REPEATS = 8
FIRST_LONE_AUDIT = 128  # queries; a call for one point is slow, so the earlier audits do without
SCOUT_AT = 256
STRIDES = (0.008, 0.032, 0.128, 0.5)
NARROW_GAP = 0.0016
DIAGNOSIS_REPEATS = 12
DIAGNOSIS_QUERIES = (
    1 + len(STRIDES) + math.ceil(math.log2((STRIDES[-1] - STRIDES[-2]) / NARROW_GAP)) + DIAGNOSIS_REPEATS
)
BAND_QUERIES = 32  # kept back to find the edge of a band of rounding
BAND_STREAK = 12
BAND_CLEARANCE = 1.5  # the result's margin, as a multiple of the one that passed the streak
COMPANIES = ((-9,), (7, -2, 3), (25,), (-4,), (13, 2, -1))  # multiples of a point that share its batch
GOLDEN = (math.sqrt(5) - 1) / 2

type Held = tuple[Tensor, float]
"""An offset that was adversarial, and its distance."""


class Auditor:
    """Trusts the model until it gives two answers for one point, and then finds out why it did.

    Args:
        on_grid: Whether points lie on a pixel grid, where a slight margin would change nothing or a whole level.
        expects_rounding: True on a GPU, which rounds coarsely by default.
        lone_calls: Whether routine checks may take a model call to themselves.
        is_scout: Whether this image makes one thorough check, on behalf of the others.

    Attributes:
        refuted: Whether the point that `confirm` was last given failed when it was asked about again.
    """

    def __init__(
        self,
        ledger: Ledger,
        model: ModelNoise,
        index: int,
        *,
        on_grid: bool,
        expects_rounding: bool,
        lone_calls: bool,
        is_scout: bool,
    ) -> None:
        self._ledger, self._model, self._index = ledger, model, index
        self._on_grid, self._expects_rounding = on_grid, expects_rounding
        self._lone = Purpose.ALONE if lone_calls else Purpose.AUDIT
        self._is_scout, self._met = is_scout and not on_grid, Noise.NONE
        self.refuted = False

    @property
    def noise(self) -> Noise:
        return max(self._met, self._model.known_to(self._index))

    @property
    def reserve(self) -> int:
        """How many queries to keep back for `confirm`."""
        budget = self._ledger.budget
        return max(min(BAND_QUERIES, budget // 8) if self._has_band else min(MOST_REPEATS, budget // 16), 2)

    @property
    def _has_band(self) -> bool:
        return self._expects_rounding or self.noise is Noise.ROUNDING

    def audit(self, best: Tensor, repeats: int) -> Asking[bool]:
        """Whether a point just beyond `best` is adversarial every time."""
        point, queries = self._outward(best, AUDIT_MARGIN), self._ledger.queries
        spare = self._ledger.left - self.reserve - repeats
        if self._is_scout and queries >= SCOUT_AT and spare >= DIAGNOSIS_QUERIES:
            self._is_scout = False
            yield from self._scout(best)
            return False
        if self._has_band:
            # Rounding treats the copies in one batch alike, and randomness does not.
            answers = {distance < math.inf for distance in (yield _copies(point, repeats))}
            if len(answers) > 1:
                yield from self._diagnose(point, spare)
            return answers == {True}
        held = yield from _holds(point)
        if not held and not self._on_grid:
            # A thin region, as in a forest, has nothing beyond its closest point.
            point, held = best, True
        lone = queries >= FIRST_LONE_AUDIT
        if copies := repeats - 1 - lone:
            held &= max((yield _copies(point, copies))) < math.inf
        if lone:
            held &= yield from _holds(point, self._lone)
        if not held:
            yield from self._diagnose(point, spare)
        return held

    def _scout(self, best: Tensor) -> Asking[None]:
        """Go right up to the boundary, where any band shows. The best point is often too far out for that."""
        if self.noise is Noise.ROUNDING:
            return (yield from self._diagnose(best, DIAGNOSIS_QUERIES))
        sides = yield from _either_side(best, self._lone)
        points, expected = [point for point, _ in sides], [answer for _, answer in sides]
        for company in ([], [best * scale for scale in (*COMPANIES[0], *COMPANIES[2])]):
            distances = yield Request(torch.stack(points + company), Purpose.AUDIT)
            if [distance < math.inf for distance in distances[: len(sides)]] != expected:
                # Only answers that were given alone can be repeated.
                if self._lone is not Purpose.ALONE:
                    return (yield from self._diagnose(best, self._ledger.left - self.reserve))
                return (yield from self._repeat_alone(sides, self._ledger.left - self.reserve))

    def beyond(self, best: Tensor) -> Asking[Held | None]:
        """A point well beyond `best`, if that is adversarial."""
        return (yield from _tried(self._outward(best, WIDE_MARGIN)))

    def confirm(self, best: Tensor) -> Asking[Held | None]:
        """The point to return in place of `best`: one that holds in any batch. None leaves `best` as it is,
        unless it is `refuted`."""
        self.refuted = False
        if self._ledger.left <= 0:
            return None
        if self._has_band:
            return (yield from self._clear_band(best))
        held, disputed = yield from self._check(best)
        if disputed is None:
            return held
        yield from self._diagnose(disputed, self._ledger.left - 2)
        return (yield from self._clear_band(best)) if self.noise is Noise.ROUNDING else None

    def _check(self, best: Tensor) -> Asking[tuple[Held | None, Tensor | None]]:
        """The result on a model that has always agreed with itself, and any point on which it now does not."""
        ledger = self._ledger
        stop = ledger.queries + min(MOST_REPEATS, ledger.left)
        held = None
        for margin in () if self._on_grid else (RESULT_MARGIN, WIDE_MARGIN):
            if not held and ledger.queries < stop:
                held = yield from _tried(best * (1 + margin))
        result = witness = held[0] if held else best
        # The closer a point is, the sooner it shows a band.
        close = best * (1 + AUDIT_MARGIN)
        if held and stop - ledger.queries > 4 and (yield from _holds(close)):
            witness = close
        if stop - ledger.queries > 0 and not (yield from _holds(witness, self._lone)):
            return held, witness
        if stop - ledger.queries > 2 and not (yield from _holds(witness, company=COMPANIES[0])):
            return held, witness
        if stop - ledger.queries > 0 and max((yield _copies(result, stop - ledger.queries))) == math.inf:
            return held, result
        return held, None

    def _clear_band(self, best: Tensor) -> Asking[Held | None]:
        """Widen the margin until points within it pass a streak, in batches of every kind."""
        ledger, streak, held = self._ledger, 0, None
        # Points that lie close together are rounded alike, so a streak within a slight margin would prove little.
        is_doubtful = self.noise is Noise.ROUNDING or ledger.left <= BAND_STREAK
        margin = WIDE_MARGIN if is_doubtful else LEAST_BAND_MARGIN
        stop = ledger.queries + min(BAND_QUERIES, ledger.left) - 1
        for turn, share in enumerate(_scattered_shares()):
            if streak == BAND_STREAK or ledger.queries >= stop:
                break
            point = best * (1 + margin * share)
            company = COMPANIES[turn // 2 % len(COMPANIES)]
            if turn % 2 and stop - ledger.queries > len(company):
                held = yield from _tried(point, company=company)
            else:
                held = yield from _tried(point, Purpose.AUDIT if turn % 4 else self._lone)
            if not held and margin == WIDEST_MARGIN and not self.refuted:
                # Either the adversarial region is thin here, or the band is as wide as the whole offset.
                if not best.any() or (yield from self._holds_in_every_batch(best, stop)):
                    return None
                self.refuted = True
            # A failure at once says that the band is much wider.
            margin = margin if held else self._widened(margin, 2 if streak > 1 else 3)
            streak = streak + 1 if held else 0
        if ledger.left <= 0:
            return held
        # A refuted point's margin is already half as wide again as any that failed.
        if not self.refuted:
            margin = BAND_CLEARANCE * self._widened(margin, 1 if streak > BAND_STREAK / 2 else 2)
        return (yield from _tried(best * (1 + margin))) or held

    def _widened(self, margin: float, factor: int) -> float:
        return margin * BAND_CLEARANCE if self.refuted else min(margin * factor, WIDEST_MARGIN)

    def _holds_in_every_batch(self, offset: Tensor, stop: int) -> Asking[bool]:
        """As far as the queries up to `stop` can tell."""
        for company in ((), *COMPANIES):
            purpose = Purpose.AUDIT if company else self._lone
            if stop - self._ledger.queries > len(company) and not (yield from _holds(offset, purpose, company)):
                return False
        return True

    def _diagnose(self, point: Tensor, queries: int) -> Asking[None]:
        """Tell rounding from randomness, as close to the boundary as `queries` allow."""
        answers: list[tuple[Tensor, bool]] = []
        if queries >= DIAGNOSIS_QUERIES and not self._on_grid:
            answers, queries = (yield from _either_side(point, Purpose.ALONE)), DIAGNOSIS_REPEATS
        elif queries > 1:
            answers, queries = [(point, (yield from _holds(point, Purpose.ALONE)))], queries - 1
        yield from self._repeat_alone(answers, queries)

    def _repeat_alone(self, answers: list[tuple[Tensor, bool]], queries: int) -> Asking[None]:
        """Only randomness changes the answer to the very same call."""
        noise = Noise.ROUNDING
        for _, (offset, answer) in zip(range(min(queries, DIAGNOSIS_REPEATS)), cycle(answers)):
            if (yield from _holds(offset, Purpose.ALONE)) != answer:
                noise = Noise.RANDOM
                break
        self._met = max(self._met, noise)
        self._model.report(noise)

    def _outward(self, offset: Tensor, margin: float) -> Tensor:
        return offset if self._on_grid else offset * (1 + margin)


def _either_side(point: Tensor, purpose: Purpose) -> Asking[list[tuple[Tensor, bool]]]:
    """Two multiples of `point` with the boundary close between them, each with its answer."""
    near, answer = 1.0, (yield from _holds(point, purpose))
    for stride in STRIDES:
        far = 1 - stride if answer else 1 + stride
        if (yield from _holds(point * far, purpose)) != answer:
            break
        near = far
    else:
        return [(point, answer)]
    while abs(far - near) > NARROW_GAP:
        middle = (near + far) / 2
        near, far = (middle, far) if (yield from _holds(point * middle, purpose)) == answer else (near, middle)
    return [(point * near, answer), (point * far, not answer)]


def _scattered_shares() -> Iterator[float]:
    """Between a third and 1, and never the same twice, so that each point is rounded differently."""
    return ((1 + 2 * (turn * GOLDEN % 1)) / 3 for turn in count())


def _copies(offset: Tensor, copies: int) -> Request:
    return Request(offset.expand(copies, -1), Purpose.AUDIT)


def _tried(offset: Tensor, purpose: Purpose = Purpose.AUDIT, company: tuple[int, ...] = ()) -> Asking[Held | None]:
    """`company` puts distant points beside it, since dynamic quantisation takes its range from the whole batch."""
    distance, *_ = yield Request(torch.stack([offset, *(offset * scale for scale in company)]), purpose)
    return (offset, distance) if distance < math.inf else None


def _holds(offset: Tensor, purpose: Purpose = Purpose.AUDIT, company: tuple[int, ...] = ()) -> Asking[bool]:
    return (yield from _tried(offset, purpose, company)) is not None
