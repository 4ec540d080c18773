"""The distances at which robust accuracy is reported, and their units."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from ...core.norms import Norm
from ...core.pictures import TOP_LEVEL, is_picture

type Epsilons = float | str | Sequence[float | str] | None
WIDE_RANGE = 16  # bounds at least this far apart count in levels, or in something like them
USUAL_LEVELS = range(1, 33)
LEAST_SHARE = {Norm.LINF: 1 / 2, Norm.L2: 1 / 8}  # of the least default epsilon


def default_epsilons(norm: str, bounds: Sequence[float], shape: Sequence[int]) -> list[float]:
    # Under L2: 0.125 to 2 at 32 pixels, and 1 to 16 at 224.
    least = 1 / TOP_LEVEL if norm == Norm.LINF else 2.0 ** round(math.log2(math.prod(shape)) / 2 - 8.7)
    return [least * (bounds[1] - bounds[0]) * 2**doubling for doubling in range(5)]


def read_epsilons(given: Epsilons, norm: Norm, bounds: Sequence[float], shape: Sequence[int]) -> list[float]:
    """In the model's units. Text such as "8/255" counts in levels, whatever the bounds."""
    if given is None:
        return default_epsilons(norm, bounds, shape)
    span, epsilons, plain = bounds[1] - bounds[0], [], []
    for entry in as_list(given) or [None]:
        levels, in_levels, rest = str(entry).replace(" ", "").partition(f"/{TOP_LEVEL}")
        if in_levels and not rest:
            epsilons.append(_number(levels, given) * span / TOP_LEVEL)
        else:
            plain.append(_number(entry, given))
    if is_picture(shape):
        _check_units([epsilon for epsilon in plain if epsilon], norm, bounds, shape)
    return sorted({*epsilons, *plain})


def as_list(given: Any) -> list[Any]:
    """One value or several, in any container."""
    given = given.tolist() if hasattr(given, "tolist") else given
    return list(given) if isinstance(given, list | tuple | range | set) else [given]


def _number(entry: object, given: Epsilons) -> float:
    try:
        if (number := float(Fraction(str(entry)))) >= 0:
            return number
    except ValueError, ZeroDivisionError:
        pass
    raise ValueError(f"epsilons must be distances of 0 or more, such as 0.5 or 8/255; got {given!r}")


def _check_units(epsilons: list[float], norm: Norm, bounds: Sequence[float], shape: Sequence[int]) -> None:
    span, within = bounds[1] - bounds[0], f"within the bounds {bounds[0]:g} to {bounds[1]:g}"
    diameter = span * norm.diameter(math.prod(shape))
    all_tiny = max(epsilons, default=0) < LEAST_SHARE[norm] * default_epsilons(norm, bounds, shape)[0]
    for epsilon in epsilons:
        if epsilon >= diameter:
            raise ValueError(
                f"an epsilon of {epsilon:g} {within} lets any image become any other; "
                f"if you mean {epsilon:g} levels of 255, write {epsilon:g}/255"
            )
        if span >= WIDE_RANGE and (all_tiny or (norm is Norm.LINF and round(epsilon * TOP_LEVEL, 4) in USUAL_LEVELS)):
            levels = epsilon * TOP_LEVEL / span
            raise ValueError(
                f"an epsilon of {epsilon:.4g} {within} is only {levels:.3g} of a level; if you mean it on a scale of "
                f'0 to 1, give {epsilon * span:.4g} or "{epsilon * TOP_LEVEL:.4g}/255", and if you mean so little, '
                f'"{levels:.3g}/255"'
            )
