"""The two norms that the attacks minimise."""

import math
from enum import StrEnum

import torch
from torch import Tensor


class Norm(StrEnum):
    L2 = "l2"
    LINF = "linf"

    @classmethod
    def parse(cls, spelling: object) -> Norm:
        """Read Foolbox's spelling or ART's."""
        if spelling in ("l2", 2):
            return cls.L2
        if spelling in ("linf", "inf", math.inf):
            return cls.LINF
        raise ValueError(f'the norm must be "l2" (or 2) or "linf" (or "inf"); got {spelling!r}')

    def of_rows(self, rows: Tensor) -> Tensor:
        # abs().amax() is several times faster than torch's own max norm.
        lengths: Tensor = torch.linalg.vector_norm(rows, dim=-1) if self is Norm.L2 else rows.abs().amax(-1)
        return lengths

    def of(self, vector: Tensor) -> float:
        return float(self.of_rows(vector))

    def diameter(self, size: int) -> float:
        """The greatest distance between two inputs of `size` values in 0..1."""
        return math.sqrt(size) if self is Norm.L2 else 1.0


def unit_rows(rows: Tensor) -> Tensor:
    """Each row at L2 length 1. A zero row stays zero."""
    return torch.nn.functional.normalize(rows, dim=-1, eps=1e-30)


def root_mean_square(values: Tensor) -> float:
    return Norm.L2.of(values.flatten()) / math.sqrt(values.numel())
