"""Numbers as a reader sees them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.norms import Norm
from ...core.pictures import TOP_LEVEL, is_picture

NO_VALUE = "-"


def rounded(value: float | None, digits: int = 3) -> str:
    """To a few significant digits, and never with an exponent."""
    if value is None or math.isnan(value):
        return NO_VALUE
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(share: float) -> str:
    """To a tenth of a point, but 0% and 100% stand only for none and all."""
    if math.isnan(share):
        return NO_VALUE
    return f"{round(100 * (min(max(share, 0.001), 0.999) if 0 < share < 1 else share), 1):g}%"


def counted(number: int, one: str = "image", many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def class_text(name: str) -> str:
    """A class with no name goes by its index, which must not read as a figure."""
    return f"class {name}" if name.isdecimal() else name


@dataclass(frozen=True)
class Scale:
    """The size of a change: in levels under L-infinity, whatever the bounds, and in the model's units under L2."""

    norm: Norm
    span: float
    shape: tuple[int, ...]

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Scale:
        lower, upper = settings["bounds"]
        return cls(Norm.parse(settings["norm"]), upper - lower, tuple(settings["shape"]))

    @property
    def in_levels(self) -> bool:
        return self.norm is Norm.LINF

    @property
    def factor(self) -> float:
        """From the model's units to the reader's."""
        return TOP_LEVEL / self.span if self.in_levels else 1.0

    @property
    def diameter(self) -> float:
        return self.span * self.norm.diameter(math.prod(self.shape))

    @property
    def name(self) -> str:
        return "L-infinity, in levels of 255" if self.in_levels else "L2"

    def levels(self, distance: float | None) -> float | None:
        return round(distance * self.factor, 4) if self.in_levels and distance is not None else None

    def text(self, distance: float, digits: int = 3) -> str:
        if not math.isfinite(distance):
            return "not found" if distance == math.inf else NO_VALUE
        return rounded(distance * self.factor, digits) + (f"/{TOP_LEVEL}" if self.in_levels else "")

    def limit(self, epsilon: float) -> str:
        """With enough digits to give back what the user typed."""
        return self.text(epsilon, 6)

    def explained(self, epsilon: float) -> str:
        value = "pixel value" if is_picture(self.shape) else "input value"
        levels = f"{rounded(epsilon / self.diameter * TOP_LEVEL, 6 if self.in_levels else 2)} of {TOP_LEVEL} levels"
        if self.in_levels:
            return f"A change of {self.limit(epsilon)} (L-infinity) moves no {value} by more than {levels}."
        return f"A change of {self.limit(epsilon)} (L2) is as large as moving every {value} by {levels}."
