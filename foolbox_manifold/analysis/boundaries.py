"""Distances to and between decision boundaries, along chosen directions (Tramèr et al., 2017)."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.algorithms.boundary import along, bisect, is_adversarial
from ..core.algorithms.problem import Search
from ..core.arrays import Bounds, Floats, like, to_torch
from ..core.engine.requests import RequestStream
from ..core.labels import class_indices
from ..core.norms import unit_rows
from .white_box import WhiteBox

TOLERANCE = 1e-4
SCAN = np.geomspace(1e-4, 1, 64)
RANDOM_TRIALS = 100


def legitimate_directions(inputs: Any, labels: Any, data: Any, data_labels: Any) -> Any:
    """Unit directions to the closest point of `data` that has another label."""
    points, pool = to_torch(inputs), to_torch(data)
    own, others = class_indices(labels, len(points)), class_indices(data_labels, len(pool))
    alike = own.to(points.device)[:, None] == others.to(points.device)
    if alike.all(1).any():
        raise ValueError("data must hold a point of another class for every input")
    gaps = torch.cdist(points.flatten(1), pool.flatten(1)).masked_fill(alike, math.inf)
    return like(inputs, _unit(pool[gaps.argmin(1)] - points))


def adversarial_directions(model: Any, inputs: Any, labels: Any) -> Any:
    """Unit directions of the loss gradient."""
    points = to_torch(inputs)
    return like(inputs, _unit(WhiteBox(model).loss_gradient(points, class_indices(labels, len(points)))))


def random_directions(model: Any, inputs: Any, *, bounds: Bounds | None = None, seed: int = 0) -> Any:
    """Unit directions to uniform random points of another class. Zero where 100 draws find none."""
    box, points = WhiteBox(model, bounds), to_torch(inputs)
    generator = torch.Generator(points.device).manual_seed(seed)
    labels, ends = box.labels(points), points.clone()
    waiting = torch.arange(len(points), device=points.device)
    for _ in range(RANDOM_TRIALS):
        if not len(waiting):
            break
        draws = torch.empty_like(points[waiting]).uniform_(*box.bounds or (0, 1), generator=generator)
        other = box.labels(draws) != labels[waiting]
        ends[waiting[other]], waiting = draws[other], waiting[~other]
    return like(inputs, _unit(ends - points))


def minimum_distance(model: Any, inputs: Any, directions: Any, *, bounds: Bounds | None = None) -> Floats:
    """How far along each direction the label first changes, in L2. It is inf where it never does within the
    diameter of the bounds, or of 0..1 if there are none. Points are clipped to the bounds."""
    box, points = WhiteBox(model, bounds), to_torch(inputs)
    lower, upper = box.bounds or (0, 1)
    radii = (SCAN * (upper - lower) * math.sqrt(points[0].numel())).tolist()
    labels, distances = box.labels(points), np.full(len(points), math.inf)

    def measure(row: int, direction: Tensor) -> Search[None]:
        path = along(direction)
        for low, high in zip([0, *radii], radii, strict=False):
            if (yield from is_adversarial(path(high))):
                distances[row] = yield from bisect(path, low, high, TOLERANCE)
                return

    units = _unit(to_torch(directions).reshape(points.shape))
    streams = {row: RequestStream(measure(row, direction)) for row, direction in enumerate(units)}
    while rows := [row for row, stream in streams.items() if stream.waiting]:
        offsets = torch.cat([streams[row].take(1) for row in rows])
        changed = box.labels(box.clip(points[rows] + offsets)) != labels[rows]
        for row, answer in zip(rows, changed.tolist(), strict=True):
            streams[row].give([answer])
    return distances


def inter_boundary_distance(
    model: Any, other: Any, inputs: Any, directions: Any, *, bounds: Bounds | None = None
) -> Floats:
    """The gap between two models' boundaries along each direction. NaN where neither has one."""
    first, second = (minimum_distance(each, inputs, directions, bounds=bounds) for each in (model, other))
    with np.errstate(invalid="ignore"):
        return np.abs(first - second)


def _unit(directions: Tensor) -> Tensor:
    return unit_rows(directions.flatten(1)).view_as(directions)
