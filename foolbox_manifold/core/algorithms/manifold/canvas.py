"""Noise, colours and filters at one image's size. A stack of planes is shaped (N, H, W)."""

import math
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats
from ...reducers.dct import cosine_basis
from ..problem import Problem

type Band = tuple[float, float]
"""Radial frequencies, as shares of the Nyquist frequency."""

type Sigmas = tuple[float, ...]
"""The width of a Gaussian blur for each plane of a stack."""

SMALL_IMAGE = 3 * 32 * 32  # values
FULL_SIDE = 224
GREY, GREEN = 0, -1  # rows of the canvas's colours

# The logarithm of the saliency is a weighted sum of four maps. Blurs are shares of the side.
CONTRAST_WEIGHT, ODDNESS_WEIGHT, BRIGHTNESS_WEIGHT, OFF_CENTRE_WEIGHT = 0.35, 0.15, -0.7, -3.5
NEAR_BLUR, WIDE_BLUR = 0.02, 0.09
LEAST_CONTRAST, LEAST_ODDNESS = 0.004, 0.03


@lru_cache(maxsize=64)
def _ring(height: int, width: int, band: Band, device: torch.device) -> tuple[Tensor, Tensor, Tensor, int]:
    """The DCT rows and columns that reach into a band, which of their pairs lie in it, and how many."""
    rows, columns = (cosine_basis(side)[: math.ceil(band[1] * side)] for side in (height, width))
    radius = torch.hypot(torch.arange(len(rows))[:, None] / height, torch.arange(len(columns)) / width)
    inside = (radius >= band[0]) & (radius < band[1])
    return rows.T.contiguous().to(device), inside.float().to(device), columns.to(device), int(inside.sum())


@lru_cache(maxsize=1024)
def _rings(height: int, width: int, band: Band, count: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Views of a ring for a batch of products."""
    rows, inside, columns, _ = _ring(height, width, band, device)
    return rows.expand(count, -1, -1), inside, columns.expand(count, -1, -1)


@lru_cache(maxsize=16)
def _cosines(side: int, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The DCT matrix and its inverse, for a batch of products."""
    matrices = cosine_basis(side).to(device).expand(count, -1, -1)
    return matrices, matrices.mT


@lru_cache(maxsize=64)
def _blurs(side: int, sigmas: Sigmas, device: torch.device) -> Tensor:
    basis, distinct = cosine_basis(side), sigmas if len(set(sigmas)) > 1 else sigmas[:1]
    responses = torch.exp(-0.5 * (math.pi * torch.tensor(distinct)[:, None] * torch.arange(side) / side) ** 2)
    return (basis.T @ (responses[..., None] * basis)).to(device).expand(len(sigmas), -1, -1)


class Canvas:
    """
    Attributes:
        colours: Orthonormal rows, the cosine basis across the channels. Of RGB or BGR they are grey, red against
            blue, and green against magenta.
        scale: The image's values, as a multiple of a small image's.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.device = problem, problem.image.device
        self.image = problem.image.view(-1, *problem.image.shape[-2:])
        self.channels, self.height, self.width = self.image.shape
        self.side = math.sqrt(self.height * self.width)
        self.scale = problem.size / SMALL_IMAGE
        colours = np.cos(np.outer(range(self.channels), np.arange(self.channels) + 0.5) * math.pi / self.channels)
        self.colours: Floats = colours / np.linalg.norm(colours, axis=1, keepdims=True)

    def dimensions(self, band: Band) -> int:
        return _ring(self.height, self.width, band, self.device)[3]

    def noise(self, count: int, band: Band) -> Tensor:
        """Shaped (count, 1, H, W)."""
        rows, inside, columns = _rings(self.height, self.width, band, count, self.device)
        spectrum = self.problem.normal(count, *inside.shape).mul_(inside)
        return rows.bmm(spectrum.bmm(columns)).unsqueeze(1)

    def blur(self, planes: Tensor, sigma: float | Sigmas) -> Tensor:
        sigmas = sigma if isinstance(sigma, tuple) else (sigma,) * len(planes)
        return _blurs(self.height, sigmas, self.device).bmm(planes).bmm(_blurs(self.width, sigmas, self.device))

    def local_mean(self, squares: Tensor, sigma: float | Sigmas) -> Tensor:
        """A blur that is never negative. A narrow one rings beside a lone bright pixel."""
        return self.blur(squares, sigma).abs_()

    def spectra(self, planes: Tensor, inverse: bool = False) -> Tensor:
        down, across = (_cosines(side, len(planes), self.device) for side in (self.height, self.width))
        return down[inverse].bmm(planes).bmm(across[not inverse])

    def mixed(self, weights: Floats, planes: Tensor) -> Tensor:
        """A sum of the planes for each row of weights."""
        return (self.problem.tensor(weights) @ planes.view(weights.shape[1], -1)).view(-1, self.height, self.width)

    @cached_property
    def saliency(self) -> Tensor:
        """(1, H, W), with a mean of 1: the squared slope to expect at each pixel, before any query."""
        grey, near, wide = self.image.mean(0, keepdim=True), NEAR_BLUR * self.side, WIDE_BLUR * self.side
        brightness = self.blur(grey, near)
        contrast = self.local_mean((grey - brightness).square_(), wide).clamp_min_(LEAST_CONTRAST**2)
        oddness = (self.image - self.image.mean((1, 2), keepdim=True)).square_().sum(0, keepdim=True)
        oddness = self.local_mean(oddness, near).add_(LEAST_ODDNESS**2)
        off_centre = np.add.outer(*(np.linspace(-0.5, 0.5, side) ** 2 for side in (self.height, self.width)))
        saliency = contrast**CONTRAST_WEIGHT * oddness**ODDNESS_WEIGHT
        saliency *= self.problem.tensor(OFF_CENTRE_WEIGHT * off_centre).add(brightness, alpha=BRIGHTNESS_WEIGHT).exp()
        return saliency / saliency.mean()
