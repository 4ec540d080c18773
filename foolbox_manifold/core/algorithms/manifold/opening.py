"""The patterns that race for an image's first adversarial point."""

import math

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats
from ...norms import Norm, unit_rows
from ..problem import Search
from .canvas import Canvas
from .estimate import blend
from .gratings import Loom, Wave, random_wave, variant_of
from .race import MOST_MISSES, NEW_INSET, VARIANT_INSET, Entrant, Race

HEAT_SIZE = 3
# Heats on a small image, and the power of the image's scale by which they grow.
HEATS, HEATS_GROWTH = 10, 0.1
ENVELOPE_POWER, ENVELOPE_GROWTH = 0.5, 0.18  # under L2, patterns lie under this power of the saliency, up to 1
FLATTENING_HEATS = 2
LATE_VARIANT_SHARE = 0.7  # of the gratings in the second half of the race
SMOOTH_SHARE = 0.75  # of a small image's heats have a smooth entrant; fewer as the scale grows
# On a small image later steps leave a grating's basin slowly, so it must beat a smooth pattern by 1 + this.
GRATING_HANDICAP = 0.6
SMOOTH_HALF_WAVES = 6  # across the image: a grating with fewer counts as smooth
FLATTENING_BLURS = (1 / 10, 1 / 6, 1 / 2)  # shares of the side
FIELD_HALF_WAVES = (1.5, 2.0, 2.5, 3.0, 3.5)
FIELDS_AT_ONCE = 10
MIXED_WEIGHT = 0.8  # of a pattern that is added to a smooth leader
PATCHY_FLATTENING_SHARE = 0.4  # of the smooth patterns


def race_patterns(loom: Loom) -> Search[Race]:
    """Gratings suit ordinary classifiers, and smooth patterns suit robust ones."""
    canvas = loom.canvas
    problem, rng, scale = canvas.problem, canvas.problem.rng, max(canvas.scale, 1)
    envelope = None
    if problem.norm is Norm.L2:
        power = min(ENVELOPE_POWER * scale**ENVELOPE_GROWTH, 1)
        envelope = (canvas.saliency**power).expand_as(canvas.image).flatten()
    race, smooth = Race(problem, envelope, 1 + GRATING_HANDICAP / math.sqrt(scale)), _SmoothPatterns(canvas)
    guided = yield from race.enter_reducers()
    for miss in range(MOST_MISSES):
        if race.has_leader:
            break
        yield from race.heat([Entrant(smooth.flattening())] if miss % 2 else _gratings(loom, None, 1))

    heats = round(HEATS * scale**HEATS_GROWTH)
    for heat in range(1 if guided else heats * race.has_leader):
        wave = race.leader.wave
        if heat < FLATTENING_HEATS:
            others = [Entrant(smooth.flattening() * (-1) ** heat, None, VARIANT_INSET)]
        elif not wave:
            mixtures = [smooth.mixed_into(race.leader.pattern) for _ in range(1 + (heat >= heats / 3))]
            others = [Entrant(pattern, None, VARIANT_INSET) for pattern in mixtures]
        else:
            others = [Entrant(smooth.field())] if rng.random() < SMOOTH_SHARE / scale else []
        yield from race.heat(others + _gratings(loom, wave if heat >= heats / 2 else None, HEAT_SIZE - len(others)))
    return race


def _gratings(loom: Loom, parent: Wave | None, count: int) -> list[Entrant]:
    canvas = loom.canvas
    parents = [parent if canvas.problem.rng.random() < LATE_VARIANT_SHARE else None for _ in range(count)]
    waves = [variant_of(canvas, parent) if parent else random_wave(canvas) for parent in parents]
    return [
        Entrant(
            pattern,
            wave if wave.frequency * canvas.side > SMOOTH_HALF_WAVES else None,
            VARIANT_INSET if parent else NEW_INSET,
        )
        for pattern, wave, parent in zip(loom.gratings(waves).split(1), waves, parents, strict=True)
    ]


class _SmoothPatterns:
    """Rows with a mean square of about 1."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas, self._rng = canvas, canvas.problem.rng
        sigmas = tuple(share * canvas.side for share in FLATTENING_BLURS for _ in range(canvas.channels))
        copies = canvas.image.repeat(len(FLATTENING_BLURS), 1, 1)
        self._flattenings = self._levelled(canvas.blur(copies, sigmas).sub_(copies))
        self._fields: list[Tensor] = []

    def flattening(self) -> Tensor:
        """Towards a blurred copy of the image. Robust models give way to a loss of contrast, or else to a gain."""
        return self._flattenings[self._rng.integers(len(self._flattenings))]

    def field(self) -> Tensor:
        """Contrast that is lost here and gained there, or smooth colours. Either is the same left and right."""
        self._fields = self._fields or self._new_fields()
        return self._fields.pop(self._rng.integers(len(self._fields)))

    def mixed_into(self, leader: Tensor) -> Tensor:
        length = math.hypot(1, MIXED_WEIGHT)
        return blend(1 / length, leader, MIXED_WEIGHT / length, self.field())

    def _new_fields(self) -> list[Tensor]:
        canvas, problem = self._canvas, self._canvas.problem
        down, across = np.arange(math.ceil(max(FIELD_HALF_WAVES))), np.arange(0, max(FIELD_HALF_WAVES), 2)
        reaches = self._rng.choice(FIELD_HALF_WAVES, (FIELDS_AT_ONCE, 1, 1, 1))
        spectra = self._rng.normal(size=(FIELDS_AT_ONCE, canvas.channels, len(down), len(across)))
        spectra *= np.hypot(down[:, None], across) < reaches
        patchy = round(PATCHY_FLATTENING_SHARE * FIELDS_AT_ONCE)
        spectra[:patchy] = spectra[:patchy, :1]
        columns = (_half_waves(down, canvas.height).T @ spectra).reshape(-1, len(across))
        fields = (problem.tensor(columns) @ problem.tensor(_half_waves(across, canvas.width))).view(FIELDS_AT_ONCE, -1)
        fields[:patchy].mul_(torch.cat([self.flattening() for _ in range(patchy)]))
        return self._levelled(fields)

    def _levelled(self, planes: Tensor) -> list[Tensor]:
        size = self._canvas.problem.size
        return list(unit_rows(planes.view(-1, size)).mul_(math.sqrt(size)).split(1))


def _half_waves(counts: np.ndarray, length: int) -> Floats:
    """A row for each count, all with one mean square."""
    waves: Floats = np.cos(math.pi * np.outer(counts, np.arange(length) + 0.5) / length)
    waves[counts == 0] /= math.sqrt(2)
    return waves
