"""The measurements of Garcia et al. and of Tramèr et al., on any torch or Foolbox model.

These study a model, and may read its gradients. They are not attacks.
"""

from .boundaries import (
    adversarial_directions,
    inter_boundary_distance,
    legitimate_directions,
    minimum_distance,
    random_directions,
)
from .constructions import gaas, linear_region, saliency_partition, second_order
from .deviation import GradientDeviation, gradient_deviation
from .information import mutual_information, sample_count
from .smoothing import Smoothed
from .subspaces import AdversarialSubspace, adversarial_subspace
from .transfer import XORTransfer, class_mean_perturbation, xor_transfer

__all__ = [
    "AdversarialSubspace",
    "GradientDeviation",
    "Smoothed",
    "XORTransfer",
    "adversarial_directions",
    "adversarial_subspace",
    "class_mean_perturbation",
    "gaas",
    "gradient_deviation",
    "inter_boundary_distance",
    "legitimate_directions",
    "linear_region",
    "minimum_distance",
    "mutual_information",
    "random_directions",
    "saliency_partition",
    "sample_count",
    "second_order",
    "xor_transfer",
]
