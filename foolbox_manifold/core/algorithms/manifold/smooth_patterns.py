"""Changes of contrast and coarse colours, to which adversarially trained classifiers give way first."""

import math

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats
from ...norms import unit_rows
from .canvas import Canvas

FLATTENING_BLURS = (1 / 10, 1 / 6, 1 / 2)  # shares of the side
FIELD_HALF_WAVES = (1.5, 2.0, 2.5, 3.0)
FIELDS_AT_ONCE = 10
PATCHY_FLATTENING_SHARE = 0.3  # of the fields


class SmoothPatterns:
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
