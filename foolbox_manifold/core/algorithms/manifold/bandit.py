"""Learns which kind of probe, in which window, turns the estimate of the normal fastest.

An arm's reward is the squared slope of the boundary along one of its unit probes. Its logarithm is modelled
as kind + window + a remainder, less what earlier probes used up, and tracked by a Kalman filter.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats
from .probe_kinds import ProbeKind
from .windows import Windows

SIGN_EFFICIENCY = 2 / math.pi  # the share of a Gaussian's variance that its sign explains
OPTIMISM = 1.4  # standard deviations
FIRST_REWARD = 0.001  # of white noise, as a share of the squared normal
# Prior variances of a kind's log reward: the part that all share, and those shared by kinds at close frequencies,
# of one colour, of one colour at close frequencies, and of one family; and last its own.
LEVEL_VARIANCE, FREQUENCY_VARIANCE, COLOUR_VARIANCE, BAND_VARIANCE = 2.0, 0.7, 0.3, 0.4
FAMILY_VARIANCE, KIND_VARIANCE, LONE_KIND_VARIANCE = 0.3, 0.15, 0.5
PLAIN_VARIANCE = 0.8  # shared by all plain noise: a victim need not favour the image's own patterns
FREQUENCY_WIDTH = 0.9  # how close is close, in log frequency
WINDOW_VARIANCE, ARM_VARIANCE, MEASUREMENT_VARIANCE = 2.5, 0.25, 0.65
DRIFT = 0.008  # variance that each pull adds to the common level
# Shares of the prior variance that return with each pull, and when the estimate turns by one radian.
AGEING, STALENESS = 0.003, 0.35
REVERSION = 0.4  # the share of what was learnt that is lost in that turn
REMAINDER_DECAY = 0.02
FEWEST_PROBES, MOST_ROOM_SHARE = 4, 0.7
LEAST_ROOM, MOST_USED = 0.01, 20
LINE_SEARCH_COST = 3  # queries
WORST_LUCK = 1.5  # the most that one miss counts against a directed kind
# The most that a kind's log prior gains near the frequency of the winning grating, and loses far from it.
RESONANCE, DISSONANCE = 0.25, 0.75


@dataclass(frozen=True)
class Hint:
    """What the start tells of the victim.

    Attributes:
        robustness: From 0 for an ordinary victim to 1 for a robust one.
        variance: Of that guess.
        frequency: Of the grating that won the race, if one did.
        locality: What the log prior of each window gains against the whole input's.
    """

    robustness: float
    variance: float
    frequency: float | None = None
    locality: float = 0.0


@dataclass(frozen=True)
class Pull:
    """An arm and its number of probes, with the log reward that is expected of it.

    Attributes:
        used: How much lower that is for what earlier probes have already found.
    """

    kind: int
    window: int
    probes: int
    log_reward: float
    variance: float
    used: float

    @property
    def expected_slope(self) -> float:
        return math.sqrt(SIGN_EFFICIENCY * self.probes * math.exp(self.log_reward))

    def surprise(self, slope: float) -> float:
        """The log reward that a measured slope shows, less the expected one."""
        return 2 * math.log(slope / self.expected_slope)


def _kind_covariance(kinds: list[ProbeKind]) -> Floats:
    """Of their log rewards."""
    log_frequency = np.log([kind.frequency or math.nan for kind in kinds])
    near = np.nan_to_num(np.exp(-0.5 * ((log_frequency[:, None] - log_frequency) / FREQUENCY_WIDTH) ** 2))
    colours = np.array([kind.colour for kind in kinds], dtype=np.float64)
    families = np.array([kind.family for kind in kinds])
    plain = [kind.band is not None for kind in kinds]
    covariance: Floats = (
        LEVEL_VARIANCE
        + FREQUENCY_VARIANCE * near
        + (colours[:, None] == colours) * (COLOUR_VARIANCE + BAND_VARIANCE * near)
        + (families[:, None] == families) * FAMILY_VARIANCE
        + np.outer(plain, plain) * PLAIN_VARIANCE
        + np.diag(np.where(np.isnan(colours), LONE_KIND_VARIANCE, KIND_VARIANCE))
    )
    return covariance


class Bandit:
    """
    Args:
        free_share: The share of each window's values that may change.
    """

    def __init__(
        self, kinds: list[ProbeKind], windows: Windows, free_share: Floats | float, squared_normal: float, hint: Hint
    ) -> None:
        self._windows, self._count = windows, len(kinds)
        dimensions = np.array([kind.dimensions for kind in kinds])[:, None] * free_share
        self._dimensions = np.maximum(dimensions, LEAST_ROOM)
        self._room = self._dimensions / windows.overlap.diagonal()
        self._directed = np.array([kind.directed for kind in kinds])
        fixed = np.array([1 if kind.directed else kind.listed * kind.dimensions for kind in kinds])
        self._most_probes = np.maximum(MOST_ROOM_SHARE * self._room, FEWEST_PROBES).round()
        self._most_probes[fixed > 0] = fixed[fixed > 0, None]
        self._fewest_probes = np.where(fixed > 0, fixed, FEWEST_PROBES)[:, None]
        self._barred = np.where(dimensions / windows.overlap.diagonal() > LEAST_ROOM, 0.0, -np.inf)
        self._barred[fixed > 0, 1:] = -np.inf
        self._used, self._remainder = np.zeros_like(self._room), np.zeros_like(self._room)

        ordinary, robust = np.log([kind.prior for kind in kinds]).T
        tilt = robust - ordinary
        prior = math.log(FIRST_REWARD * squared_normal) + ordinary + hint.robustness * tilt
        if hint.frequency:
            gaps = np.log([(kind.frequency or math.nan) / hint.frequency for kind in kinds])
            prior += np.nan_to_num(np.maximum(RESONANCE * (1 - gaps**2), -DISSONANCE))
        self._mean: Floats = np.concatenate([prior, windows.prior])
        self._mean[self._count + 1 :] += hint.locality
        self._prior_mean = self._mean.copy()
        self._prior_covariance = np.zeros((len(self._mean),) * 2)
        of_kinds = _kind_covariance(kinds) + hint.variance * np.outer(tilt, tilt)
        self._prior_covariance[: self._count, : self._count] = of_kinds
        self._prior_covariance[self._count :, self._count :] = WINDOW_VARIANCE * windows.covariance
        self._covariance = self._prior_covariance.copy()

    def choose(self, most_probes: float, breadth: float) -> Pull:
        """The arm with the best optimistic gain for each query, times its dimensions to the power `breadth`."""
        count = self._count
        probes = np.minimum(np.maximum(self._fewest_probes, round(most_probes)), self._most_probes)
        # Probes of one pull overlap too, so on average half of their own use counts against them.
        used = np.minimum(SIGN_EFFICIENCY * (self._used + probes / self._room / 2), MOST_USED)
        log_reward = self._mean[:count, None] + self._mean[count:] + self._remainder - used
        variances = self._covariance.diagonal()
        variance = variances[:count, None] + variances[count:] + 2 * self._covariance[:count, count:]
        score = log_reward + OPTIMISM * np.sqrt(variance) + np.log(probes / (probes + LINE_SEARCH_COST))
        score += breadth * np.log(self._room)
        arm = divmod(int((score + self._barred).argmax()), score.shape[1])
        spread = variance[arm] + ARM_VARIANCE + 2 / probes[arm]
        return Pull(arm[0], arm[1], int(probes[arm]), float(log_reward[arm]), float(spread), float(used[arm]))

    def learn(self, pull: Pull, slope: float) -> None:
        """`slope` is the one measured along the pull's step."""
        surprise, total = pull.surprise(slope), pull.variance + MEASUREMENT_VARIANCE
        # One direction can miss by chance, where the sum of many probes cannot.
        surprise = max(surprise, -WORST_LUCK) if self._directed[pull.kind] else surprise
        gain = self._covariance[pull.kind] + self._covariance[self._count + pull.window]
        self._mean += gain * (surprise / total)
        self._remainder[pull.kind, pull.window] += surprise * ARM_VARIANCE / total
        self._covariance -= np.outer(gain, gain / total)
        self._used[pull.kind] += pull.probes * self._windows.overlap[pull.window] / self._dimensions[pull.kind]

    def forget(self, squared_angle: float) -> None:
        """The boundary is curved, so what was learnt fades as the point turns along it."""
        turn = min(squared_angle, 1.0)
        self._covariance[: self._count, : self._count] += DRIFT + turn / 2
        self._covariance += self._prior_covariance * (AGEING + STALENESS * turn)
        learnt = self._mean - self._prior_mean
        learnt[: self._count] -= learnt[: self._count].mean()  # the common level has no prior to return to
        self._mean -= REVERSION * turn * learnt
        self._used *= math.exp(-turn)
        self._remainder *= math.exp(-turn - REMAINDER_DECAY)
