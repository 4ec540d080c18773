"""When perturbations transfer, and when they do not (Tramèr et al., 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..core.arrays import like, to_torch
from ..core.norms import unit_rows

XOR_FEATURES = 20
XOR_SAMPLES = 4000
XOR_SIGNAL = 0.8  # the class means, in standard deviations on each ordinary feature
OVERSHOOT = 1.1


def class_mean_perturbation(inputs: Any, labels: Any, epsilon: float) -> Any:
    """The model-agnostic perturbation: a step of L2 length `epsilon` along the difference of the two class
    means, away from each input's own class."""
    points, classes = to_torch(inputs), to_torch(labels)
    if classes.shape != points.shape[:1] or len(classes.unique()) != 2:
        raise ValueError("give one label for each input, from exactly two classes")
    upper = classes == classes.max()
    difference = unit_rows((points[upper].mean(0) - points[~upper].mean(0)).flatten())
    return like(inputs, torch.outer(torch.where(upper, -epsilon, epsilon).to(points), difference).view_as(points))


@dataclass(frozen=True)
class XORTransfer:
    """Shares of the test points. Fooling counts only the points that both models get right.

    Attributes:
        accuracy: Of "linear" and of "quadratic".
        fooled: For (the model attacked, the model tested).
    """

    accuracy: dict[str, float]
    fooled: dict[tuple[str, str], float]


def xor_transfer(seed: int = 0) -> XORTransfer:
    """Two accurate models, each easy to fool, between which nothing transfers.

    The data is two Gaussians with an artifact: two more features whose product is the label. A linear model
    cannot see the artifact. A model on the products of features sees nothing else.
    """
    generator = torch.Generator().manual_seed(seed)
    labels, artifact = torch.randn(2, 2 * XOR_SAMPLES, generator=generator).sign().double()
    ordinary = XOR_SIGNAL * labels[:, None] + torch.randn(len(labels), XOR_FEATURES, generator=generator)
    train, test = torch.column_stack([ordinary, artifact, artifact * labels]).chunk(2)
    train_labels, test_labels = labels.chunk(2)

    def fit(features: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
        weights = torch.linalg.lstsq(features(train), train_labels[:, None], driver="gelsd").solution
        return lambda points: (features(points) @ weights)[:, 0] * test_labels

    margins = {
        "linear": fit(lambda x: x),
        "quadratic": fit(lambda x: (x[:, :, None] * x[:, None]).flatten(1)),
    }
    right = {name: margin(test) > 0 for name, margin in margins.items()}
    both = right["linear"] & right["quadratic"]
    means = torch.zeros_like(test).index_fill_(1, torch.arange(XOR_FEATURES), 1) * test_labels[:, None]
    slope = margins["linear"](means)
    attacked = {
        "linear": test - OVERSHOOT * (margins["linear"](test) / slope)[:, None] * means,
        "quadratic": test - OVERSHOOT * test * (torch.arange(test.shape[1]) == XOR_FEATURES),
    }
    return XORTransfer(
        accuracy={name: float(flags.double().mean()) for name, flags in right.items()},
        fooled={
            (source, name): float((margin(points)[both] < 0).double().mean())
            for source, points in attacked.items()
            for name, margin in margins.items()
        },
    )
