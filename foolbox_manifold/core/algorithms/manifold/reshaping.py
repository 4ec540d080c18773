"""Kinds that try a few whole versions of the estimate: filtered, recoloured, or moved between regions.

A network answers a perturbation with more than its linear share, so it pays to give more to whatever works best.
"""

from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .canvas import GREEN, GREY, LEAST_CONTRAST, NEAR_BLUR, Canvas
from .estimate import Estimate
from .probe_kinds import Prior, ProbeKind
from .scene import Scene
from .textures import REACH, small_filter

FILTER_PRIOR, REGION_PRIOR = Prior(60, 60), Prior(60, 60)
SHIFTS = ((1, 0), (0, 1), (2, 0), (0, 2))  # each is added to its opposite
BLURS = (0.7, 2)
RECOLOURINGS = ((GREY, GREY), (GREY, GREEN), (GREY, 1), (GREEN, GREEN), (GREEN, GREY))  # from, to
SPECTRAL_BLUR, LEAST_POWER = 0.05, 0.02  # as shares of the side, and of the mean power
CONTRAST_BLUR = 2
MOST_TONES = 3


def filter_kinds(canvas: Canvas) -> Iterator[ProbeKind]:
    colours, size = canvas.colours, canvas.problem.size
    pairs = RECOLOURINGS if canvas.channels > 1 else ()
    recolourings = [np.outer(colours[new], colours[old]) for old, new in pairs]

    def draw(_: int, estimate: Estimate) -> Tensor:
        planes = estimate.pattern.view_as(canvas.image)
        # The channels lie one above another, and what leaks between them does no harm to a probe.
        filtered = functional.conv2d(planes.view(1, 1, -1, canvas.width), _kernels(canvas.device), padding=REACH)
        versions = [filtered.view(-1, *planes.shape[1:]), planes.flip(-1), _sharpened(canvas, estimate)]
        versions += [canvas.mixed(np.vstack(recolourings), planes)] if recolourings else []
        return torch.cat(versions).view(-1, size)

    yield ProbeKind(draw, len(SHIFTS) + len(BLURS) + 2 + len(pairs), FILTER_PRIOR, "filters", listed=True)


def region_kinds(scene: Scene) -> Iterator[ProbeKind]:
    """The offset, grown and shrunk by its own energy, and by the image's saliency, contrast and tones."""
    canvas = scene.canvas
    colours = canvas.colours[:MOST_TONES]

    @cache
    def image_maps() -> Tensor:
        tones = canvas.blur(canvas.mixed(colours, canvas.image), NEAR_BLUR * canvas.side)
        tones -= tones.mean((1, 2), keepdim=True)
        detail = (canvas.image - canvas.blur(canvas.image, CONTRAST_BLUR)).square_().mean(0, keepdim=True)
        contrast = canvas.local_mean(detail, CONTRAST_BLUR).add_(LEAST_CONTRAST**2)
        return torch.cat([canvas.saliency.log(), contrast.div_(contrast.mean()).log_(), tones, tones[:1].abs()])

    def draw(_: int, estimate: Estimate) -> Tensor:
        return torch.cat([scene.energy.log(), image_maps()]).unsqueeze(1) * estimate.offset.view_as(canvas.image)

    yield ProbeKind(draw, 4 + len(colours), REGION_PRIOR, "regions", listed=True)


@lru_cache(maxsize=8)
def _kernels(device: torch.device) -> Tensor:
    kernels = [small_filter(down, across) + small_filter(-down, -across) for down, across in SHIFTS]
    kernels += [small_filter(0, 0, blur) for blur in BLURS]
    return torch.tensor(np.array(kernels)[:, None], dtype=torch.float32, device=device)


def _sharpened(canvas: Canvas, estimate: Estimate) -> Tensor:
    """As by a Wiener filter: more of the frequencies and colours that are strong already, and less of the rest."""
    spectra = canvas.spectra(canvas.mixed(canvas.colours, estimate.pattern))
    powers = canvas.local_mean(spectra.square(), SPECTRAL_BLUR * canvas.side)
    gains = powers.mul_(canvas.problem.size / estimate.squared_pattern).add_(LEAST_POWER).log_()
    return canvas.mixed(canvas.colours.T, canvas.spectra(spectra.mul_(gains), inverse=True))
