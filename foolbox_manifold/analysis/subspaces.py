"""The dimension of an input's adversarial subspace, and how much of it transfers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core.arrays import Bounds, like, to_torch
from ..core.checks import check_choice, check_count, check_positive
from .constructions import gaas, linear_region, saliency_partition, second_order
from .white_box import WhiteBox

METHODS = ("gaas", "saliency", "second-order", "linear-region")
SIZES_TRIED = 16


@dataclass(frozen=True)
class AdversarialSubspace:
    """The largest set of orthonormal adversarial directions that a construction found.

    Attributes:
        directions: Flat rows, each of which fools the model at length epsilon.
        dimension: Their number, which is a lower bound on the true dimension.
        transferred: How many of them fool the other model too, or None if there is none.
    """

    directions: Any
    dimension: int
    transferred: int | None


def adversarial_subspace(
    model: Any,
    x: Any,
    label: int,
    epsilon: float,
    *,
    other: Any = None,
    method: str = "gaas",
    most: int = 200,
    bounds: Bounds | None = None,
) -> AdversarialSubspace:
    """Count the orthogonal directions in which a step of L2 length `epsilon` fools a model.

    Args:
        model: A differentiable torch or Foolbox model.
        x: One input, with no batch axis.
        label: Its true class.
        epsilon: The length of each step.
        other: A second model to transfer to.
        method: "gaas", or a baseline: "saliency", "second-order" or "linear-region".
        most: The most directions to try.
        bounds: Points are clipped to these. By default a Foolbox model's own, and none for a torch model.
    """
    check_choice("method", method, METHODS)
    check_positive("epsilon", epsilon)
    check_count("most", most)
    box, point = WhiteBox(model, bounds), to_torch(x)

    def fooling(victim: WhiteBox, rows: Tensor) -> Tensor:
        points = box.clip(point + epsilon * rows.view(-1, *point.shape))
        return rows[victim.labels(points) != label] if len(rows) else rows

    def candidates() -> Iterator[Tensor]:
        if method in ("second-order", "linear-region"):
            yield (second_order if method == "second-order" else linear_region)(model, point, label, epsilon, most)
            return
        gradient = box.loss_gradient(point[None], torch.tensor([label]))
        # More directions are each less aligned, so the best number has to be searched for.
        for count in np.unique(np.geomspace(1, most, SIZES_TRIED).round()).astype(int).tolist():
            yield gaas(gradient, count**-0.5) if method == "gaas" else saliency_partition(gradient, count)

    best = max((fooling(box, rows) for rows in candidates()), key=len)
    transferred = None if other is None else len(fooling(WhiteBox(other), best))
    return AdversarialSubspace(like(x, best), len(best), transferred)
