"""Whether images stay near the manifold: the rule that Foolbox's criterion and ART's metric share."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .measure import FID


def check_threshold(threshold: object) -> None:
    if not isinstance(threshold, Real) or not float(threshold) >= 0:
        raise ValueError(f"threshold must be a FID of 0 or more; got {threshold!r}")


def near_manifold(measure: FID, images: Any, threshold: float, per_image: bool) -> NDArray[np.bool_]:
    """A verdict for each image. Unless `per_image`, they all share that of the set."""
    if per_image:
        return measure.each(images) <= threshold
    if len(images) < 2:
        raise ValueError("FID judges a set of at least two images; to judge one, pass per_image=True")
    return np.full(len(images), measure(images) <= threshold)
