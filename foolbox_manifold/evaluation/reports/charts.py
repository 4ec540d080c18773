"""Charts as SVG, in one style. A key is left to the page, so no name of a user's is ever drawn."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from .units import rounded

INK, MUTED, RULE = "#1c2430", "#566070", "#dfe3e8"
# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
DASHES = {"solid": "-", "dashed": "--", "dotted": ":"}
NARROW, WIDE = (4.0, 3.0), (9.2, 3.5)
STYLE: Any = {
    "svg.hashsalt": "report",  # the same run gives the same bytes
    "svg.fonttype": "none",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": RULE,
    "lines.linewidth": 2,
    "lines.markersize": 5,
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "text.color"), MUTED),
}


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    line: str = "solid"

    @classmethod
    def numbered(cls, name: str, number: int) -> Series:
        lap, colour = divmod(number, len(COLOURS))
        return cls(name, COLOURS[colour], list(DASHES)[lap % len(DASHES)])

    @property
    def style(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": DASHES[self.line]}


@dataclass(frozen=True)
class Chart:
    """`wide` is the same chart for a large screen, where it has one."""

    title: str
    caption: str
    key: Sequence[Series]
    narrow: bytes
    wide: bytes | None

    @classmethod
    def of(
        cls, title: str, caption: str, key: Sequence[Series], draw: Callable[[Axes], None], *, wide: bool = False
    ) -> Chart:
        return cls(title, caption, key, _svg(draw, NARROW), _svg(draw, WIDE) if wide else None)


def percentages(axes: Axes, label: str) -> None:
    axes.set(ylabel=label, ylim=(-0.02, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def logarithmic(axes: Axes, label: str) -> None:
    """Call it once the lines are drawn, since their range decides how many ticks fit."""
    axes.set(ylabel=label, yscale="log")
    low, high = axes.get_ylim()
    if high / low < 5:
        axes.set_yscale("linear")
        return
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 500 else (1,)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: rounded(value)))
    axes.yaxis.set_minor_formatter(NullFormatter())


def _svg(draw: Callable[[Axes], None], size: tuple[float, float]) -> bytes:
    file = io.BytesIO()
    with rc_context(STYLE):
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()
