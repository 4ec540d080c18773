"""Repaints patches of the winning grating with other gratings, and keeps each lucky one.

All gratings have a like effect, so a large change costs little on average. The move is that of the Square
Attack (Andriushchenko et al., 2020), with a running radius in place of a score.
"""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from torch import Tensor

from ...arrays import Floats
from ...norms import unit_rows
from ..boundary import along, tighten
from ..problem import Search
from .canvas import Canvas
from .estimate import Estimate, directions_of
from .gratings import Loom, Wave, random_wave, variant_of

MADE_AT_ONCE = 6
KEPT_SHARE = 0.1  # the radius settles where this share of the trials is adversarial
STRIDE = 0.2  # a kept patch shrinks the radius by about this times its side, as a share of the image's
# Trial t covers AREA / (FIRST_AGE + t) of the image, times a log-normal factor.
AREA = 3.0
FIRST_AGE, LARGEST_AREA = 15, 0.5
AREA_SPREAD, ASPECT_SPREAD = 0.4, 0.35
EDGE_POWER = 8  # a patch's profile is exp(-|distance| ^ this)
EDGE_CUTOFF = 30  # on that exponent, since subnormal numbers are slow
OVERHANG = 0.3  # the share of a patch's half side that may lie outside the image
VARIANT_SHARE = 0.3  # of the paints are variants of one that was kept
# It ends once so many trials have gained less than WORTH. Their number grows with a power of the image's scale.
PATIENCE, PATIENCE_GROWTH = 18, 0.35
WORTH = 0.12
FINISH_STRIDE, FINISH_TOLERANCE = 0.02, 0.015


class Trial(NamedTuple):
    """A grating with its soft sign, and the patch that it is to fill with that patch's share of the image."""

    wave: Wave
    pattern: Tensor
    direction: Tensor
    patch: Tensor
    area: float


def patchwork(loom: Loom, pattern: Tensor, radius: float, wave: Wave) -> Search[Estimate]:
    """`pattern` is flat, and adversarial at `radius`. No query goes to a line search until the end."""
    problem, patience = loom.canvas.problem, max(round(PATIENCE * loom.canvas.scale**PATIENCE_GROWTH), 1)
    pattern, direction = unit_rows(pattern), directions_of(problem, pattern[None])
    kept_waves, radii, held_radius = [wave], [radius], radius
    for trial in _trials(loom, kept_waves):
        candidate = direction.lerp(trial.direction, trial.patch)
        (kept,) = yield candidate * radius
        if kept:
            pattern, direction, held_radius = pattern.lerp(trial.pattern, trial.patch), candidate, radius
            kept_waves.append(trial.wave)
        radius *= 1 + STRIDE * math.sqrt(trial.area) * (KEPT_SHARE - kept)
        radii.append(radius)
        if len(radii) > patience and radii[-1 - patience] < radius * (1 + WORTH):
            break
    path = along(direction[0])
    return Estimate(problem, path((yield from tighten(path, held_radius, FINISH_STRIDE, FINISH_TOLERANCE))), pattern)


def _trials(loom: Loom, kept_waves: list[Wave]) -> Iterator[Trial]:
    """Ever smaller patches, where the image is salient and free. The caller adds to `kept_waves`."""
    canvas = loom.canvas
    problem, rng = canvas.problem, canvas.problem.rng
    saliency = problem.masked(canvas.saliency.expand_as(canvas.image).flatten()).view_as(canvas.image).sum(0)
    odds = saliency.cpu().numpy().cumsum(dtype=np.float64)
    for age in count(FIRST_AGE, MADE_AT_ONCE):
        areas = AREA / (age + np.arange(MADE_AT_ONCE)) * rng.lognormal(0, AREA_SPREAD, MADE_AT_ONCE)
        areas = np.minimum(areas, LARGEST_AREA)
        patches = _patches(canvas, odds.searchsorted(rng.random(MADE_AT_ONCE) * odds[-1]), areas)
        waves = [
            variant_of(canvas, kept_waves[rng.integers(len(kept_waves))])
            if rng.random() < VARIANT_SHARE
            else random_wave(canvas)
            for _ in areas
        ]
        paints = unit_rows(problem.masked(loom.gratings(waves)))
        yield from map(Trial, waves, paints, directions_of(problem, paints), patches, areas, strict=True)


def _patches(canvas: Canvas, centres: np.ndarray, areas: Floats) -> Tensor:
    """Rectangles with soft edges, one flat row each. `centres` are flat pixel numbers."""
    problem = canvas.problem
    aspects = problem.rng.lognormal(0, ASPECT_SPREAD, len(areas))

    def profiles(length: int, middles: np.ndarray, shares: Floats) -> Floats:
        halves = np.minimum(np.maximum(shares * length, 1), length)[:, None] / 2
        margins = (1 - OVERHANG) * halves - 0.5
        middles = np.minimum(np.maximum(middles[:, None], margins), length - 1 - margins)
        profile: Floats = np.exp(-np.minimum(abs((np.arange(length) - middles) / halves) ** EDGE_POWER, EDGE_CUTOFF))
        return profile

    rows = profiles(canvas.height, centres // canvas.width, np.sqrt(areas) * aspects)
    columns = profiles(canvas.width, centres % canvas.width, np.sqrt(areas) / aspects)
    every_channel = np.tile(rows, canvas.channels)
    return (problem.tensor(every_channel[:, :, None]) * problem.tensor(columns[:, None])).flatten(1)
