"""What the bandit learnt of the victim, in the form that `Result.sensitivity` reads."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...result import Floats
from .bandit import Bandit
from .canvas import Canvas
from .carriers import band_carriers, band_edges
from .places import Places


def sensitivity_reader(canvas: Canvas, places: Places, bandit: Bandit) -> Callable[[], dict[str, Any]]:
    """It must not hold the canvas: that cycle through the problem would keep finished images in memory."""
    dimensions = np.array([carrier.dimensions for carrier in band_carriers(canvas)])
    return partial(_sensitivity, band_edges(canvas), dimensions, places, bandit)


def _sensitivity(edges: list[float], dimensions: Floats, places: Places, bandit: Bandit) -> dict[str, Any]:
    yields = bandit.carrier_yields[: len(dimensions)]
    bands = np.full(2 * (len(edges) - 1), math.nan)
    bands[: len(yields)] = np.where(dimensions > 0, yields / np.average(yields, weights=dimensions), math.nan)
    cells = bandit.place_yields[-math.prod(places.finest) :].reshape(places.finest)
    luminance, chroma = bands.reshape(2, -1)
    return {"band_edges": edges, "luminance": luminance, "chroma": chroma, "places": cells / cells.mean()}
