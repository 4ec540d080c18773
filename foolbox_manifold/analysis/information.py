"""Manifold-gradient mutual information on Schmidt et al.'s Gaussian model (Garcia et al., appendix B)."""

import math

import numpy as np
from scipy.special import rel_entr
from scipy.stats import norm

from ..core.checks import check_count, check_positive

CLASS_MEAN = 1.0  # on each axis, since the mean vector has length √d
REACH = 5.0  # standard deviations beyond the mean that the sum covers


def sample_count(dimension: int, epsilon: float, c2: float) -> int:
    """The training samples that L-infinity robustness to `epsilon` needs: the paper's Eq. 1."""
    check_count("dimension", dimension)
    check_positive("c2", c2)
    if not 0 <= epsilon <= 0.25:
        raise ValueError(f"Eq. 1 holds for epsilon from 0 to 0.25; got {epsilon}")
    return 1 if epsilon <= dimension**-0.25 / 4 else math.ceil(c2 * epsilon**2 * math.sqrt(dimension))


def mutual_information(dimension: int, samples: int = 10_000, c: float = 0.5) -> float:
    """The paper's Eq. 19 in nats, with the densities of Eq. 11 to 15 and σ = c·d^¼.

    Args:
        dimension: The input dimension d.
        samples: Points in the midpoint Riemann sum. The paper takes `sample_count`, which is far too few
            to approximate the integral. The default does.
        c: Scales the noise.
    """
    check_count("dimension", dimension)
    check_count("samples", samples)
    check_positive("c", c)
    sigma = c * dimension**0.25
    width = (CLASS_MEAN + REACH * sigma) / samples
    points = (np.arange(samples) + 0.5) * width
    joint = norm.pdf(points, [[CLASS_MEAN], [-CLASS_MEAN]], sigma)
    gradient_marginal = joint.sum(1, keepdims=True) * width
    return float(2 * rel_entr(joint, gradient_marginal * joint.sum(0)).sum() * width)
