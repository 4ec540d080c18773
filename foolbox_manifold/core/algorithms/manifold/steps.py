"""One pull of an arm: probes that give a direction, and a line search that measures its slope."""

import math

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats
from ..problem import Problem, Search
from .bandit import SIGN_EFFICIENCY
from .estimate import TINY, Estimate, Turn, gram_of

PROBE_REACH = 0.7  # as a share of the expected step: a probe then sees the boundary that the step will meet
LEAST_ANGLE = 0.15  # radians: shorter probes would be lost on a boundary that half precision has made rough
LEAST_PROBE_SHARE = 0.35  # aimed probes rise above the pixel grid sooner than white ones
FIRST_CHUNK = 4
NUDGE = 0.5  # how far unanimous answers move the radius, in standard deviations of a probe's effect
LOPSIDED_RUN = 8  # so many like answers double the nudge
MOST_INSET = 0.3
BASELINE_SHARE = 0.5  # of the mean answer, which is taken off each
BEND_RATE = 0.3  # the weight of the latest pull in the estimate's bend
RIDGE = 1e-3  # leaves short probes, not noise, where there are fewer dimensions than probes
SLOPE_SPREAD = 0.3  # the scale of the slope's log-logistic prior, over the deviation of the arm's log reward
SLOPE_PRECISION = 0.3  # in its logarithm
LEAST_OWN_SHARE = 0.1  # of the squared slope found, however much slack there was
MOST_SLOPE_QUERIES = 6
MOST_MISSES_IN_A_ROW = 4
OFFSET, PATTERN = -2, -1  # their rows in a span
LEAST_NEWS = 1e-3  # a direction with less than this share of its energy outside the normal is left short


class Span:
    """A pull's directions, the offset and the pattern. All that a pull asks about is a weighted sum of these,
    so its algebra runs on the host, on their weights and their Gram matrix."""

    def __init__(self, problem: Problem, estimate: Estimate, directions: Tensor) -> None:
        self._problem = problem
        self._rows = torch.cat([directions, estimate.offset, estimate.pattern])
        # A reducer may have returned NaN, which the engine reports once it is asked about.
        self._gram = np.nan_to_num(gram_of(self._rows))
        estimate.measure(self._gram[OFFSET:, OFFSET:])
        self._gain = estimate.gain
        lengths = np.sqrt(self._gram.diagonal()[:OFFSET, None] + TINY)
        self.directions: Floats = np.eye(len(directions), len(self._rows)) / lengths

    def sums(self, weights: Floats) -> Tensor:
        return self._problem.tensor(weights) @ self._rows

    def probes(self) -> Floats:
        """The weights of orthonormal directions whose answers the estimate cannot predict."""
        weights = self.directions.copy()
        weights[:, OFFSET] = -self._gain * self.directions @ self._gram[PATTERN]
        products = weights @ self._gram @ weights.T
        scales = 1 / np.sqrt(abs(products.diagonal()[:, None]) + LEAST_NEWS)
        variances, axes = np.linalg.eigh(scales * products * scales.T)
        whitened: Floats = axes / np.sqrt(abs(variances) + RIDGE) @ axes.T @ (scales * weights)
        return whitened

    def turn_towards(self, weights: Floats) -> Turn | None:
        """None if the direction has nothing that the normal lacks."""
        weights = weights.copy()
        weights[PATTERN] -= self._gain * weights @ self._gram[OFFSET]
        if (squared := weights @ self._gram @ weights) < RIDGE:
            return None
        weights /= math.sqrt(squared)
        return Turn(self.sums(weights[None]), float(self._gain * weights @ self._gram[PATTERN]))


def probe(problem: Problem, estimate: Estimate, span: Span, expected: float) -> Search[Floats]:
    """The weights of the sum of ±probe. The radius follows the answers so that they stay half adversarial,
    and each tells a full bit without any bisection."""
    probes = span.probes()
    count, radius = len(probes), math.sqrt(estimate.squared_offset)
    length = max(PROBE_REACH * expected * radius**2, LEAST_ANGLE * radius, LEAST_PROBE_SHARE * problem.least_probe)
    spread = length * expected / math.sqrt(SIGN_EFFICIENCY * count)
    squared_angle = (length / radius) ** 2
    inset, signs = _bounded(estimate.bend * squared_angle), list[int]()
    while (asked := len(signs)) < count:
        weights = length * probes[asked : count if asked else FIRST_CHUNK]
        weights[:, OFFSET] += 1 - inset
        answers = yield span.sums(weights)
        signs += [1 if answer else -1 for answer in answers]
        lopsided = abs(sum(signs[-LOPSIDED_RUN:])) == LOPSIDED_RUN
        inset = _bounded(inset + NUDGE * (1 + lopsided) * (2 * sum(answers) / len(answers) - 1) * spread)
    estimate.bend += BEND_RATE * (inset / squared_angle - estimate.bend)
    direction: Floats = (np.array(signs) - BASELINE_SHARE * sum(signs) / count) @ probes
    return direction


def _bounded(inset: float) -> float:
    return min(max(inset, -MOST_INSET), MOST_INSET)


def measure_slope(
    estimate: Estimate, turn: Turn, expected: float, log_reward_variance: float
) -> Search[tuple[float, bool]]:
    """Bisect the slope's log-logistic prior by quantile, and move to the best point that held. Returns the
    median of what is left, and whether any point held."""
    width = SLOPE_SPREAD * math.sqrt(log_reward_variance)

    slack = estimate.slack
    centre = math.sqrt(expected**2 + slack)

    def slope_at(quantile: float) -> float:
        return float(centre * (quantile / (1 - quantile)) ** width)

    low, high, held = 0.0, 1.0, None
    for asked in range(1, MOST_SLOPE_QUERIES + 1):
        middle = (low + high) / 2
        offset = estimate.offset_if(turn, slope_at(middle))
        if (yield offset)[0]:
            low, held = middle, offset
        else:
            high = middle
        bracketed = low > 0 and high < 1 and math.log(slope_at(high) / slope_at(low)) < SLOPE_PRECISION
        if bracketed or (low == 0 and asked == MOST_MISSES_IN_A_ROW):
            break
    if held is not None:
        estimate.accept(turn, slope_at(low), held)
    found = slope_at((low + high) / 2) ** 2
    estimate.slack = 0.0 if held is None else found - slope_at(low) ** 2
    return math.sqrt(max(found - slack, LEAST_OWN_SHARE * found)), held is not None
