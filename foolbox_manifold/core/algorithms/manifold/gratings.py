"""Gratings: plane waves in one colour. A classifier answers them with more than their linear share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ...arrays import Floats
from ...norms import Norm
from .canvas import FULL_SIDE, Band, Canvas
from .textures import erasure

GREY_BAND: Band = (0.3, 1.3)
COLOURED_BAND: Band = (0.03, 0.25)
COLOURED_SHARE, COLOURED_SIDE = 0.33, 100  # the share is less on a smaller image, where they are as coarse as the image
GREEN_SHARE = 0.75  # of the coloured ones; in the others, any one channel stands against the rest
COLOUR_CENTRE = 0.4  # that channel gets 1 less this, and the rest get minus this
HORIZONTAL_SHARE, VERTICAL_SHARE = 0.33, 0.27  # a convolution's strides lie along the axes
DIAGONAL_FROM = 1.05  # beyond the Nyquist frequency, only a diagonal wave exists
HIGHEST_FREQUENCY = math.sqrt(2)
# How far a variant strays: in log frequency if it turns, and else as a share of its frequency and in colour.
TURNED_SPREAD, DETUNED_SPREAD, COLOUR_SPREAD = 0.35, 0.08, 0.2
# The erasure's amplitude beside a grating's at full size. It falls to nothing at a side of ERASURE_FROM.
ERASURE_WEIGHTS, ERASURE_FROM = {Norm.L2: 0.7, Norm.LINF: 0.4}, 32


@dataclass(frozen=True)
class Wave:
    """Frequencies down and across, as shares of the Nyquist frequency, and a colour."""

    down: float
    across: float
    colour: Floats

    @property
    def frequency(self) -> float:
        return math.hypot(self.down, self.across)


def random_wave(canvas: Canvas) -> Wave:
    """Fine and grey, or coarse and coloured."""
    rng, channels = canvas.problem.rng, canvas.channels
    if channels == 1 or rng.random() >= COLOURED_SHARE * min(canvas.side / COLOURED_SIDE, 1):
        return _oriented(rng, rng.uniform(*GREY_BAND), np.ones(channels))
    channel = channels // 2 if rng.random() < GREEN_SHARE else rng.integers(channels)
    colour = (np.arange(channels) == channel) - COLOUR_CENTRE
    lowest, highest = map(math.log, COLOURED_BAND)
    return _oriented(rng, math.exp(rng.uniform(lowest, highest)), colour)


def variant_of(canvas: Canvas, wave: Wave) -> Wave:
    """At another angle, or slightly detuned."""
    rng = canvas.problem.rng
    if rng.random() < 0.5:
        return _oriented(rng, min(wave.frequency * rng.lognormal(0, TURNED_SPREAD), HIGHEST_FREQUENCY), wave.colour)
    spread = DETUNED_SPREAD * wave.frequency + 0.5 / canvas.side
    down, across = (part and rng.normal(part, spread) for part in (wave.down, wave.across))
    return Wave(down, across, rng.normal(wave.colour, COLOUR_SPREAD * abs(wave.colour).max()))


class Loom:
    """Makes gratings for one image. On a large one they also erase its details, which a classifier relies on.

    Args:
        erases: Off only in the ablation benchmark.
    """

    def __init__(self, canvas: Canvas, erases: bool) -> None:
        self.canvas = canvas
        largeness = min(max(canvas.side - ERASURE_FROM, 0) / (FULL_SIDE - ERASURE_FROM), 1)
        weight = erases * largeness * ERASURE_WEIGHTS[canvas.problem.norm]
        self._erasure = erasure(canvas).mul_(weight) if weight else None

    def gratings(self, waves: Sequence[Wave]) -> Tensor:
        """Flat rows, in random phases and with a mean square of about 1."""
        canvas, problem = self.canvas, self.canvas.problem
        phases = problem.rng.random((len(waves), 1)) * 2
        down = np.exp(1j * math.pi * (np.array([[wave.down] for wave in waves]) * np.arange(canvas.height) + phases))
        across = np.exp(1j * math.pi * np.array([[wave.across] for wave in waves]) * np.arange(canvas.width))
        colours = np.array([wave.colour for wave in waves])
        colours *= math.sqrt(2 * canvas.channels) / np.linalg.norm(colours, axis=1, keepdims=True)
        # The real part of a product of a column and a row, so the device does one small matrix product.
        columns = (colours[:, :, None] * down[:, None]).reshape(len(waves), -1, 1).view(np.float64)
        rows = across.conj()[:, :, None].view(np.float64).swapaxes(1, 2)
        patterns = problem.tensor(columns).bmm(problem.tensor(rows)).view(len(waves), -1)
        return patterns if self._erasure is None else patterns.add_(self._erasure)


def _oriented(rng: np.random.Generator, frequency: float, colour: Floats) -> Wave:
    if frequency > DIAGONAL_FROM:
        angle = rng.normal(math.pi / 4 * (2 * rng.integers(2) - 1), (HIGHEST_FREQUENCY - frequency) / 4)
    elif (draw := rng.random()) < HORIZONTAL_SHARE:
        return Wave(frequency, 0.0, colour)
    elif draw < HORIZONTAL_SHARE + VERTICAL_SHARE:
        return Wave(0.0, frequency, colour)
    else:
        angle = rng.uniform(0, math.pi)
    return Wave(frequency * math.cos(angle), frequency * math.sin(angle), colour)
