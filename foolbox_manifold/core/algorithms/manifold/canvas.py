"""Noise, colours and blur at one image's size."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from ...reducers.dct import cosine_basis
from ..problem import Problem

Band = tuple[float, float]
"""Radial frequencies, as shares of the Nyquist frequency."""


@lru_cache(maxsize=64)
def _ring(height: int, width: int, band: Band, device: torch.device) -> tuple[Tensor, Tensor, Tensor, int]:
    """The DCT rows and columns that reach into a band, which of their pairs lie in it, and how many."""
    rows, columns = (cosine_basis(side)[: math.ceil(band[1] * side)] for side in (height, width))
    radius = torch.hypot(torch.arange(len(rows))[:, None] / height, torch.arange(len(columns)) / width)
    inside = (radius >= band[0]) & (radius < band[1])
    return rows.T.contiguous().to(device), inside.float().to(device), columns.to(device), int(inside.sum())


@lru_cache(maxsize=64)
def _blur_matrix(side: int, sigma: float, device: torch.device) -> Tensor:
    basis = cosine_basis(side)
    response = torch.exp(-0.5 * (math.pi * sigma * torch.arange(side) / side) ** 2)
    matrix = basis.T @ (response[:, None] * basis)
    return matrix.to(device)


class Canvas:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.image = problem.image.view(-1, *problem.image.shape[-2:])
        self.channels, self.height, self.width = self.image.shape
        self.side = math.sqrt(self.height * self.width)
        self.rows = torch.arange(self.height).to(self.image)[:, None]
        self.columns = torch.arange(self.width).to(self.image)

    def dimensions(self, band: Band) -> int:
        return _ring(self.height, self.width, band, self.image.device)[3]

    def noise(self, count: int, band: Band) -> Tensor:
        """Shaped (count, 1, H, W)."""
        rows, inside, columns, _ = _ring(self.height, self.width, band, self.image.device)
        return (rows @ (self._problem.normal(count, *inside.shape) * inside) @ columns)[:, None]

    def colours(self, count: int, chroma: bool) -> Tensor:
        """Grey, or random hues with no grey in them. Shaped (count, C, 1, 1)."""
        if not chroma:
            return self.image.new_ones(count, self.channels, 1, 1)
        hues = self._problem.normal(count, self.channels, 1, 1)
        return hues - hues.mean(1, keepdim=True)

    def blur(self, planes: Tensor, sigma: float) -> Tensor:
        device = planes.device
        return _blur_matrix(self.height, sigma, device) @ planes @ _blur_matrix(self.width, sigma, device)

    def distance_from(self, row: float, column: float) -> Tensor:
        """Each pixel's distance from a place, all as shares of the sides."""
        return torch.hypot((self.rows + 0.5) / self.height - row, (self.columns + 0.5) / self.width - column)
