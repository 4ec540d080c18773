"""The kinds of probe that compete for any input. Those of an image are in `image_kinds`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ...norms import Norm
from ...reducers import Subspace
from ..problem import Problem
from .estimate import Estimate


class Prior(NamedTuple):
    """The reward to expect, as a multiple of white noise's, from an ordinary victim and from a robust one."""

    ordinary: float
    robust: float

    def times(self, factor: float) -> Prior:
        return Prior(self.ordinary * factor, self.robust * factor)


NOISE_PRIOR = Prior(6, 6)  # of inputs that are no images, where white noise is a fair guess
REDUCER_PRIOR = Prior(14, 20)
GUIDE_PRIOR = Prior(200, 200)
RESCALING_PRIOR = Prior(25, 15)
RESCALING_TARGETED = 2.0  # a start from another image is mostly surplus
RESCALING_LINF = 0.3  # under L-infinity, shrinking a region gains nothing by itself
NARROW_RANGE = 0.5  # as a share of the widest feature's
SMOOTH_SPANS, FEWEST_KNOTS = (4, 16), 8  # features between the knots of smooth noise

type Draw = Callable[[int, Estimate], Tensor]


@dataclass(frozen=True)
class ProbeKind:
    """One kind of probe.

    Attributes:
        draw: Maps a count and the current estimate to that many directions.
        dimensions: How many independent directions it has over the whole input.
        prior: Its expected reward.
        family: Kinds of one family have alike rewards.
        frequency: Where it has one. Kinds at close frequencies have alike rewards.
        colour: Its row in the canvas's colours, where it has one. Kinds of one colour have alike rewards.
        band: Its number among the frequency bands, if it is plain noise in one.
        listed: Whether it has only as many directions as dimensions, which a pull tries all at once.
        directed: Whether its one direction is known to point the right way, and needs no probes.
    """

    draw: Draw
    dimensions: float
    prior: Prior
    family: str
    frequency: float | None = None
    colour: int | None = None
    band: int | None = None
    listed: bool = False
    directed: bool = False


def rescaling_prior(problem: Problem) -> Prior:
    factor = RESCALING_TARGETED if problem.targeted else 1
    return RESCALING_PRIOR.times(factor * (RESCALING_LINF if problem.norm is Norm.LINF else 1))


def plain_kinds(problem: Problem) -> Iterator[ProbeKind]:
    """For inputs that are not images: rows of a table, signals, volumes."""
    size, ranges = problem.size, problem.upper - problem.lower
    yield ProbeKind(lambda count, _: problem.normal(count, size), size, NOISE_PRIOR, "white")
    prior = rescaling_prior(problem).times(NOISE_PRIOR.ordinary / RESCALING_PRIOR.ordinary)
    yield ProbeKind(lambda count, estimate: problem.normal(count, size) * estimate.offset, size, prior, "rescaling")
    if (ranges[ranges > 0] < NARROW_RANGE).any():
        yield ProbeKind(lambda count, _: problem.normal(count, size) * ranges, size, NOISE_PRIOR, "ranged")
    for span in SMOOTH_SPANS:
        if (knots := size // span) >= FEWEST_KNOTS:

            def draw(count: int, _: Estimate, knots: int = knots) -> Tensor:
                return torch.nn.functional.interpolate(problem.normal(count, 1, knots), size, mode="linear")

            yield ProbeKind(draw, knots, NOISE_PRIOR, "smooth")


def reducer_kinds(problem: Problem, start: Tensor | None) -> Iterator[ProbeKind]:
    for number, subspace in enumerate(problem.subspaces):

        def draw(count: int, estimate: Estimate, subspace: Subspace = subspace) -> Tensor:
            if subspace.guide:
                return subspace.guide(estimate.offset[0], start, problem.generator)[None]
            return problem.draw(subspace, count)

        directed = subspace.guide is not None
        dimensions = problem.size if directed else math.prod(subspace.shape)
        prior = GUIDE_PRIOR if directed else REDUCER_PRIOR
        yield ProbeKind(draw, dimensions, prior, f"reducer {number}", directed=directed)
