"""What the pulls have measured of the victim, in the form that `Result.sensitivity` reads."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from ...arrays import Floats
from .bandit import ARM_VARIANCE, MEASUREMENT_VARIANCE, WINDOW_VARIANCE, Pull
from .canvas import GREY
from .probe_kinds import ProbeKind
from .windows import Windows

KIND_VARIANCE = 4.0  # so wide that a kind's figure is its own pulls'
MOST_RESTORED = 0.7  # of the log reward that earlier probes used up: more would magnify the least slope measurable
LEAST_EVIDENCE = 0.15  # the share of a cell's prior variance, against the other cells, that pulls must remove
FEWEST_PULLS = 2  # of a band: one alone may only have found what the last line search left
LEAST_MAPPED = 0.5  # of the cells: a map of a few cannot show where the peak is


class Survey:
    """A regression of the pulls' log rewards on kind and window. Unlike the bandit, it expects all to be alike.

    It holds no kind: their draws lead back to the problem, and would keep finished images in memory.
    """

    def __init__(self, kinds: list[ProbeKind], windows: Windows, edges: list[float]) -> None:
        self._edges, self._windows, self._count = edges, windows, len(kinds)
        self._pulls: list[tuple[int, int, float]] = []
        self._dimensions = np.zeros((2, len(edges) - 1, len(kinds)))  # of each kind in each band, grey or coloured
        for number, kind in enumerate(kinds):
            if kind.band is not None:
                self._dimensions[int(kind.colour != GREY), kind.band, number] = kind.dimensions

    def note(self, pull: Pull, slope: float) -> None:
        log_reward = pull.log_reward + pull.surprise(slope) + min(pull.used, MOST_RESTORED)
        self._pulls.append((pull.kind, pull.window, log_reward))

    def findings(self) -> dict[str, Any]:
        bands, places = np.full(self._dimensions.shape[:2], math.nan), np.full(self._windows.finest, math.nan)
        if self._pulls:
            kinds, windows, log_rewards = map(np.array, zip(*self._pulls, strict=True))
            prior = scipy.linalg.block_diag(
                KIND_VARIANCE * np.eye(self._count), WINDOW_VARIANCE * self._windows.covariance
            )
            identity = np.eye(len(prior))
            design = identity[kinds] + identity[self._count + windows]
            weighted = design.T / (ARM_VARIANCE + MEASUREMENT_VARIANCE)
            covariance = np.linalg.solve(identity + prior @ (weighted @ design), prior)
            rewards = np.exp(covariance @ (weighted @ (log_rewards - log_rewards.mean())))
            bands = self._bands(rewards[: self._count], np.bincount(kinds, minlength=self._count))
            cells = slice(-places.size, None)
            places = _places(rewards[cells], prior[cells, cells], covariance[cells, cells]).reshape(places.shape)
        return {"band_edges": self._edges, "luminance": bands[0], "chroma": bands[1], "places": places}

    def _bands(self, rewards: Floats, pulls: np.ndarray) -> Floats:
        """Only those in which plain noise was tried enough, and only if there are two to compare."""
        dimensions = self._dimensions * (pulls >= FEWEST_PULLS)
        sizes, totals = dimensions.sum(2), dimensions @ rewards
        bands = np.full(sizes.shape, math.nan)
        if (known := sizes > 0).sum() > 1:
            bands[known] = totals[known] / sizes[known] / (totals.sum() / sizes.sum())
        return bands


def _places(rewards: Floats, prior: Floats, posterior: Floats) -> Floats:
    centring = np.eye(len(rewards)) - 1 / len(rewards)
    before, after = ((centring @ covariance @ centring).diagonal() for covariance in (prior, posterior))
    known = after < (1 - LEAST_EVIDENCE) * before
    if known.mean() < LEAST_MAPPED:
        return np.full(len(rewards), math.nan)
    return np.where(known, rewards / float(rewards[known].mean()), math.nan)
