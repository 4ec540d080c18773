"""Line searches for the decision boundary, and the estimate of its normal."""

from collections.abc import Callable

import torch
from torch import Tensor

from ..norms import Norm, unit_rows
from .problem import Problem, Search

type Path = Callable[[float], Tensor]
"""The offset at each radius."""

type Ray = tuple[Tensor, float]
"""A direction of length 1 in the attack's norm, and an adversarial radius along it."""

ROUGH = 0.01  # the tolerance that is enough to compare two directions
FINEST_RADIUS = 1e-9
FINEST_TOLERANCE = 5e-7  # float32 resolves no more
GRID_TOLERANCE = 1e-3
ROUNDED_PROBE = 0.15  # the share of the offset's length at which a probe rises above a model's rounding
CHUNK_VALUES = 2**20
CHUNK_ROWS = 32


def chunk_rows(problem: Problem) -> int:
    """How many directions to make at a time. It ignores the batch size, so that results do too."""
    return min(max(CHUNK_VALUES // problem.size, 4), CHUNK_ROWS)


def is_adversarial(offset: Tensor) -> Search[bool]:
    return (yield offset[None])[0]


def along(direction: Tensor) -> Path:
    return lambda radius: direction * radius


def back_from(offset: Tensor, norm: Norm) -> tuple[Path, float]:
    """The path that projects an offset onto smaller and smaller balls, and the radius where it starts."""
    length = norm.of(offset)
    if norm is Norm.L2:
        return along(offset / max(length, FINEST_RADIUS)), length
    return lambda radius: offset.clamp(-radius, radius), length


def useful_tolerance(problem: Problem, tolerance: float) -> float:
    return max(tolerance, GRID_TOLERANCE if problem.grid_step else FINEST_TOLERANCE)


def bisect(path: Path, low: float, high: float, tolerance: float) -> Search[float]:
    """An adversarial radius within a relative tolerance of the boundary. `high` must be adversarial."""
    while high - low > max(tolerance * high, FINEST_RADIUS):
        middle = (low + high) / 2
        if (yield from is_adversarial(path(middle))):
            high = middle
        else:
            low = middle
    return high


def tighten(path: Path, high: float, step: float, tolerance: float) -> Search[float]:
    """Like `bisect`, where the boundary is likely within a share `step` of `high`: strides down first."""
    while high > FINEST_RADIUS and (yield from is_adversarial(path(low := high * (1 - step)))):
        high, step = low, min(2 * step, 0.5)
    return (yield from bisect(path, high * (1 - step), high, tolerance))


def ray_through(problem: Problem, offset: Tensor) -> Ray:
    length = problem.norm.of(offset)
    return offset / max(length, 1e-30), length


def if_closer(direction: Tensor, radius: float) -> Search[Ray | None]:
    """A direction that is not adversarial at the current radius costs one query, not a search."""
    if not (yield from is_adversarial(direction * radius)):
        return None
    return direction, (yield from tighten(along(direction), radius, 2 * ROUGH, ROUGH / 4))


def estimate_normal(
    problem: Problem, offset: Tensor, length: float, count: int, orthogonal_to: Tensor | None = None
) -> Search[Tensor]:
    """The mean of ±probe over `count` unit probes round a boundary point. It points across it."""
    length = max(length, problem.least_probe)
    chunk = chunk_rows(problem)
    sums, hits = offset.new_zeros(2, problem.size), 0
    for asked in range(0, count, chunk):
        probes = problem.draw(problem.subspace, min(chunk, count - asked))
        if orthogonal_to is not None:
            probes = probes.addr(probes @ orthogonal_to, orthogonal_to, alpha=-1)
        probes = unit_rows(probes)
        if problem.rounds():
            length = max(length, ROUNDED_PROBE * Norm.L2.of(offset))
        answers = yield torch.add(offset, probes, alpha=length)
        sums.addmm_(probes.new_tensor([answers, [not answer for answer in answers]]), probes)
        hits += sum(answers)
    # Subtracting the mean answer lowers the variance when the point lies off the boundary.
    baseline = 2 * hits / count - 1 if 0 < hits < count else 0
    return (sums[0] * (1 - baseline) - sums[1] * (1 + baseline)) / count
