"""An image's own details and edges, with the faint ones raised to the strength of the rest.

A network's gradient lies along the features that are active, and faint ones count for the most.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.ndimage
import torch
from torch import Tensor
from torch.nn import functional

from ...norms import unit_rows
from .canvas import GREEN, GREY, Canvas
from .probe_kinds import Prior


class Detail(NamedTuple):
    """The difference of two blurs of one colour, over a power of its local energy."""

    colour: int
    fine: float
    coarse: float
    power: float
    prior: Prior

    @property
    def frequency(self) -> float:
        return DETAIL_FREQUENCY / self.coarse


class Edge(NamedTuple):
    """The gradient of the blurred grey image's total variation in one direction."""

    down: int
    across: int
    blur: float
    frequency: float
    prior: Prior
    colour: int = GREY


DETAILS = (
    Detail(GREY, 0, 0.8, 1, Prior(18, 3)),
    Detail(GREY, 0.7, 1.5, 1, Prior(14, 8)),
    Detail(GREY, 0.7, 2.5, 0.25, Prior(5, 35)),
    Detail(GREEN, 1.5, 3, 0.5, Prior(12, 3)),
    Detail(GREEN, 3, 6, 0.5, Prior(14, 4)),
    Detail(GREEN, 6, 12, 0.5, Prior(14, 4)),
)
COARSEST_DETAIL = 1 / 8  # of the side
DETAIL_FREQUENCY = 0.6  # over the coarser blur's sigma
FAINTEST_DETAIL = {GREY: 0.003, GREEN: 0.001}

EDGES = (
    Edge(1, 0, 0, 0.8, Prior(20, 4)),
    Edge(0, 1, 0, 0.8, Prior(20, 4)),
    Edge(1, 0, 0.7, 0.5, Prior(14, 10)),
    Edge(0, 1, 0.7, 0.5, Prior(14, 10)),
    Edge(1, 1, 0, 0.7, Prior(14, 4)),
    Edge(1, -1, 0, 0.7, Prior(14, 4)),
)
FAINTEST_EDGE = 0.002
REACH = 2  # pixels, of a small filter


def details_for(canvas: Canvas) -> tuple[Detail, ...]:
    coarsest = max(COARSEST_DETAIL * canvas.side, DETAILS[0].coarse)
    return tuple(each for each in DETAILS if each.coarse <= coarsest and (each.colour == GREY or canvas.channels > 1))


def textures_of(canvas: Canvas, point: Tensor) -> Tensor:
    """The details and then the edges, shaped (N, C, H, W)."""
    edges = _edges(point).expand(-1, canvas.channels, -1, -1)
    return torch.cat([_details(canvas, point), edges])


def erasure(canvas: Canvas) -> Tensor:
    """The way to an image that has lost its details, flat and with a mean square of 1."""
    return unit_rows(unit_rows(_details(canvas, canvas.image).flatten(1)).sum(0)) * -math.sqrt(canvas.problem.size)


def small_filter(down: int, across: int, blur: float = 0) -> np.ndarray:
    """The kernel that shifts a plane and blurs it."""
    impulse = np.zeros((2 * REACH + 1,) * 2)
    impulse[REACH + down, REACH + across] = 1
    kernel: np.ndarray = scipy.ndimage.gaussian_filter(impulse, blur)
    return kernel


def _details(canvas: Canvas, point: Tensor) -> Tensor:
    details = details_for(canvas)
    colours, fine, coarse, _, _ = zip(*details, strict=True)
    tints = canvas.colours[list(colours)]
    tints /= abs(tints).sum(1, keepdims=True)
    planes = canvas.mixed(tints, point)
    patterns = canvas.blur(planes, fine).sub_(canvas.blur(planes, coarse))
    floors, powers = _floors_and_powers(details, canvas.device)
    energies = canvas.local_mean(patterns.square(), tuple(2 * sigma + 1 for sigma in fine)).add_(floors)
    return patterns.div_(energies.pow_(powers)).unsqueeze(1) * canvas.problem.tensor(tints[..., None, None])


@lru_cache(maxsize=8)
def _floors_and_powers(details: tuple[Detail, ...], device: torch.device) -> tuple[Tensor, ...]:
    numbers = [[FAINTEST_DETAIL[each.colour] ** 2 for each in details], [each.power for each in details]]
    return torch.tensor(numbers, device=device)[..., None, None].unbind()


def _edges(point: Tensor) -> Tensor:
    """Shaped (N, 1, H, W)."""
    kernels, adjoints = _edge_kernels(point.device)
    steps = functional.conv2d(functional.pad(point.mean(0)[None, None], [REACH] * 4, "replicate"), kernels)
    signs = steps.div_(steps.abs().add_(FAINTEST_EDGE))
    return functional.conv2d(signs, adjoints, padding=REACH, groups=len(EDGES)).transpose(0, 1)


@lru_cache(maxsize=8)
def _edge_kernels(device: torch.device) -> tuple[Tensor, Tensor]:
    kernels = [[small_filter(each.down, each.across, each.blur) - small_filter(0, 0, each.blur)] for each in EDGES]
    tensor = torch.tensor(np.array(kernels), dtype=torch.float32, device=device)
    return tensor, tensor.flip(2, 3)
