"""Shares of images, and their differences, with 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest, norm

type Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Share:
    """A proportion with its 95% Wilson interval. A share of no images is NaN."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, flags: Flags) -> Share:
        if not len(flags):
            return cls(math.nan, math.nan, math.nan)
        interval = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
        return cls(float(flags.mean()), float(interval.low), float(interval.high))

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%}-{self.high:.0%})"


def paired_difference(flags: Flags, baseline: Flags) -> tuple[float, float, float]:
    """The difference of two shares of the same images, and the ends of its 95% interval.

    This is Bonett and Price's interval. It adds one image that is gained and one that is lost, so it keeps its
    width where the two agree on every image.
    """
    gained, lost, images = int((flags & ~baseline).sum()), int((baseline & ~flags).sum()), len(flags)
    centre = (gained - lost) / (images + 2)
    margin = float(norm.ppf(0.975)) * math.sqrt(((gained + lost + 2) / (images + 2) - centre**2) / (images + 2))
    return (gained - lost) / images, max(centre - margin, -1.0), min(centre + margin, 1.0)
