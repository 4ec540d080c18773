"""The random kinds of probe for an image: noise in bands, and patterns of the image's own under an envelope."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

from torch import Tensor

from ...arrays import Floats
from .canvas import FULL_SIDE, GREEN, GREY, Band, Canvas
from .estimate import Estimate
from .probe_kinds import Prior, ProbeKind, rescaling_prior
from .scene import Scene
from .textures import EDGES, Detail, Edge, details_for

FINE_EDGES = (1.5, 0.9, 0.6, 0.35, 0.18)  # coarser bands are octaves
MOST_BANDS, FEWEST_HALF_WAVES = 7, 5
# By band, from the finest.
GREY_PRIORS = [(2, 0.15), (2.2, 0.8), (2.5, 3.5), (2.2, 10), (1.5, 18), (1.2, 25), (1.2, 25)]
GREEN_PRIORS = [(0.15, 0.05), (0.3, 0.1), (0.8, 0.3), (2.3, 1.2), (4.5, 3.5), (8, 14), (9, 14)]
OTHER_PRIORS = [(0.05, 0.05), (0.1, 0.05), (0.4, 0.3), (1.5, 1.2), (2.3, 5), (3, 25), (3, 25)]

MIRRORED_PRIOR = Prior(2, 100)  # of grey; colours have half
MIRRORED_HALF_WAVES, MIRRORED_SHARE = 5.5, 0.55  # the share is of the band's dimensions

ENVELOPE_EDGES = (0, 5.5, 11, 20, 36, 72)  # half waves across the image
ENVELOPE_FALL = 0.58  # each finer envelope has this share of the last one's prior
COARSE_ENVELOPE = 0.2  # an envelope that starts below this frequency suits any carrier

WHOLE_TEXTURES_PRIOR = Prior(50, 40)
TEXTURE_FADING = 0.35  # the ordinary priors of textures fall with this power of a smaller side

SHEDDING_PRIOR, SHEDDING_DIMENSIONS = Prior(200, 200), 4
SHEDDING_BLURS = (0.6, 1, 2, 4)
SCALE_BLURS, SCALE_HALF_WAVES = (0, 0.7, 2), 8

type Carrier = Callable[[Estimate], Tensor]
"""Gives a pattern that is shaped like the image."""


def band_edges(canvas: Canvas) -> list[float]:
    """About an octave each, down to a few cycles across the image."""
    edges = list(FINE_EDGES)
    while edges[-1] * canvas.side > FEWEST_HALF_WAVES and len(edges) < MOST_BANDS:
        edges.append(edges[-1] / 2)
    return [0.0, *reversed(edges)]


def band_kinds(scene: Scene) -> Iterator[ProbeKind]:
    """Noise of each colour in each band. Together they span every direction."""
    canvas = scene.canvas
    bands = list(pairwise(band_edges(canvas)))
    # Row 1 stands for all the rows between grey and green.
    for colour, priors in [(GREY, GREY_PRIORS), (GREEN, GREEN_PRIORS), (1, OTHER_PRIORS)][: canvas.channels]:
        tints = canvas.colours[1:-1] if colour == 1 else canvas.colours[[colour]]
        for number, band in enumerate(bands):
            prior, frequency = Prior(*priors[len(bands) - 1 - number]), (band[0] + min(band[1], math.sqrt(2))) / 2
            draw, dimensions = partial(_tinted_noise, scene, tints, band), canvas.dimensions(band) * len(tints)
            yield ProbeKind(draw, dimensions, prior, f"noise {colour}", frequency, colour, band=number)


def mirrored_kinds(scene: Scene) -> Iterator[ProbeKind]:
    """Coarse noise that is the same left and right. A robust classifier that was trained on flips favours it."""
    canvas = scene.canvas
    band = (0, MIRRORED_HALF_WAVES / canvas.side)
    for colour, prior in [(GREY, MIRRORED_PRIOR), (1, MIRRORED_PRIOR.times(0.5))][: canvas.channels]:
        tints = canvas.colours[1:] if colour else canvas.colours[:1]

        def draw(count: int, _: Estimate, tints: Floats = tints) -> Tensor:
            noise = canvas.noise(count, band)
            return _tinted(scene, tints, noise + noise.flip(-1))

        dimensions = MIRRORED_SHARE * canvas.dimensions(band) * len(tints)
        yield ProbeKind(draw, dimensions, prior, "mirrored", band[1] / 2, colour)


def texture_kinds(scene: Scene) -> Iterator[ProbeKind]:
    """The current point's own details and edges, strengthened here and weakened there: moves along the manifold."""
    canvas = scene.canvas
    fading = min(canvas.side / FULL_SIDE, 1) ** TEXTURE_FADING
    textures: list[Detail | Edge] = [*details_for(canvas), *EDGES]

    def faded(prior: Prior) -> Prior:
        return Prior(prior.ordinary * fading, prior.robust)

    for number, texture in enumerate(textures):

        def carrier(_: Estimate, number: int = number) -> Tensor:
            return scene.textures[number]

        family = f"texture {number}"
        yield from _enveloped(canvas, carrier, faded(texture.prior), family, texture.frequency, texture.colour)
    yield ProbeKind(lambda *_: scene.textures, len(textures), faded(WHOLE_TEXTURES_PRIOR), "textures", listed=True)


def rescaling_kinds(canvas: Canvas) -> Iterator[ProbeKind]:
    """The current offset, grown in some regions and shrunk in others."""
    prior = rescaling_prior(canvas.problem)
    return _enveloped(canvas, lambda estimate: estimate.offset.view_as(canvas.image), prior, "rescaling")


def shedding_kinds(canvas: Canvas) -> Iterator[ProbeKind]:
    """For a start that is another image. Much of it is surplus, and which part differs by scale."""
    band, prior = (0, SCALE_HALF_WAVES / canvas.side), rescaling_prior(canvas.problem)
    for finer, coarser in pairwise((*SCALE_BLURS, None)):

        def scale(estimate: Estimate, finer: float = finer or 0, coarser: float | None = coarser) -> Tensor:
            offset = estimate.offset.view_as(canvas.image)
            return canvas.blur(offset, finer) - (canvas.blur(offset, coarser) if coarser else 0)

        yield ProbeKind(partial(_modulated, canvas, scale, band), canvas.dimensions(band), prior, "scales")

    def without_coarse(_: int, estimate: Estimate) -> Tensor:
        sigma = float(canvas.problem.rng.choice(SHEDDING_BLURS))
        return -canvas.blur(estimate.offset.view_as(canvas.image), sigma)[None]

    yield ProbeKind(without_coarse, SHEDDING_DIMENSIONS, SHEDDING_PRIOR, "shedding", directed=True)


def _tinted_noise(scene: Scene, tints: Floats, band: Band, count: int, _: Estimate) -> Tensor:
    return _tinted(scene, tints, scene.canvas.noise(count, band))


def _tinted(scene: Scene, tints: Floats, noise: Tensor) -> Tensor:
    problem = scene.canvas.problem
    chosen = tints[problem.rng.integers(len(tints), size=len(noise))]
    return noise.mul_(scene.focus) * problem.tensor(chosen[..., None, None])


def _enveloped(
    canvas: Canvas,
    carrier: Carrier,
    prior: Prior,
    family: str,
    frequency: float | None = None,
    colour: int | None = None,
) -> Iterator[ProbeKind]:
    """A kind for each envelope that is coarser than the carrier."""
    finest = max((frequency or 1) / 2, COARSE_ENVELOPE)
    for number, (low, high) in enumerate(pairwise(ENVELOPE_EDGES)):
        if (band := (low / canvas.side, high / canvas.side))[0] < finest:
            draw, fallen = partial(_modulated, canvas, carrier, band), prior.times(ENVELOPE_FALL**number)
            yield ProbeKind(draw, canvas.dimensions(band), fallen, family, frequency, colour)


def _modulated(canvas: Canvas, carrier: Carrier, band: Band, count: int, estimate: Estimate) -> Tensor:
    return canvas.noise(count, band) * carrier(estimate)
