"""An evaluation as tables, for the terminal and the page."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...core.fid import FIDReport
from ..runs.folder import WHITE_BOX
from .classes import weakest_first
from .figures import Figures, Row
from .tally import Tally
from .units import NO_VALUE, class_text, percent, rounded
from .verdict import accuracy_name

FID_COLUMNS = {
    "adversarials": "FID",
    "other_images": "other images",
    "white_noise": "white noise",
    "shuffled": "shuffled",
}
WEAKEST_CLASSES = 8
NEW_CLASSES = 3


@dataclass(frozen=True)
class Cell:
    """A value, with an aside such as its interval."""

    value: str
    aside: str

    def __str__(self) -> str:
        return f"{self.value} ({self.aside})"


@dataclass(frozen=True)
class Table:
    title: str
    hint: str
    header: list[str]
    lines: list[list[str | Cell]]

    @classmethod
    def of(cls, title: str, hint: str, lines: Sequence[Mapping[str, str | Cell]]) -> Table:
        """Leaves out the columns that have no value."""
        header = [name for name in lines[0] if any(line[name] != NO_VALUE for line in lines)]
        return cls(title, hint, header, [[line[name] for name in header] for line in lines])


def figure_tables(figures: Figures) -> list[Table]:
    rows = figures.rows
    return [table for table in (_accuracies(figures, rows), _distortions(figures, rows), _fids(figures)) if table]


def accuracy_cell(tally: Tally, epsilon: float) -> Cell:
    if not tally.included.any():
        return Cell(NO_VALUE, "no image")
    least, most = tally.accuracy_range(epsilon)
    if least < most:
        return Cell(f"{percent(least)} to {percent(most)}", f"{tally.undecided(epsilon).sum():,} undecided")
    accuracy = tally.robust_accuracy(epsilon)
    return Cell(percent(least), f"{100 * accuracy.low:.0f}-{accuracy.high:.0%}")


def class_table(figures: Figures) -> Table | None:
    classes = weakest_first(figures)
    weakest = [entry for entry in classes if entry.broken][:WEAKEST_CLASSES]
    if len(classes) < 2 or not weakest:
        return None
    hint = (
        f"{len(weakest)} of {len(classes):,} classes, weakest first, within a change of "
        f"{figures.scale.limit(figures.leading_epsilon)}, over the images that the "
        "model gets right. A class with few images may be here by chance."
    )
    lines = [
        {
            "class": class_text(entry.name),
            "broken": f"{entry.broken:,} of {entry.images:,}",
            "median change": NO_VALUE if (median := entry.median_distortion) is None else figures.scale.text(median),
            "turns into": _commonest(entry.turns_into),
        }
        for entry in weakest
    ]
    return Table.of(titled(figures, "Weakest classes"), hint, lines)


def titled(figures: Figures, title: str) -> str:
    """A table or plot that is copied out of the report still says what kind of run it is from."""
    marks = ["targeted"] * (figures.targeted and "targeted" not in title.lower()) + ["partial run"] * figures.partial
    return f"{title} ({', '.join(marks)})" if marks else title


def fid_scores(report: FIDReport | None) -> dict[str, float | None]:
    return {name: None if (score := getattr(report, name, None)) is None else float(score) for name in FID_COLUMNS}


def _commonest(counts: dict[str, int]) -> str:
    return "; ".join(f"{class_text(name)} ({count})" for name, count in [*counts.items()][:NEW_CLASSES]) or NO_VALUE


def _lead(figures: Figures, attack: str, queries: int | None) -> dict[str, str | Cell]:
    return {"attack": attack, "queries": NO_VALUE if queries is None or figures.total_queries else f"{queries:,}"}


def _accuracies(figures: Figures, rows: list[Row]) -> Table:
    tallies = [(_lead(figures, row.attack, row.queries), figures.tally(row.attack, row.queries)) for row in rows]
    if figures.white_box:
        tallies.append((_lead(figures, WHITE_BOX, None), figures.white_box.tally))
    hint = "The share of all images that the model gets right and the attack did not break, with its 95% interval."
    if figures.partial:
        hint += " Where images are undecided, the range is the least and the most that it can end at."
    if len(figures.curves) > len(figures.attacks):
        hint += " The worst case takes the strongest label-only attack on each image."
    lines = [
        lead | {f"within {figures.scale.limit(eps)}": accuracy_cell(tally, eps) for eps in figures.epsilons}
        for lead, tally in tallies
    ]
    return Table.of(titled(figures, accuracy_name(figures).capitalize()), hint, lines)


def _distortions(figures: Figures, rows: list[Row]) -> Table | None:
    rows = [row for row in rows if not math.isnan(row.median_distortion)]
    if not any(figures.tally(row.attack, row.queries).found.any() for row in rows):
        return None
    text, reference = figures.scale.text, figures.white_box.tally if figures.white_box else None
    some_failed = any(row.failures for row in rows) or bool(reference and reference.not_found.any())
    lines = [
        _lead(figures, row.attack, row.queries)
        | {
            "median": text(row.median_distortion),
            "mean": text(row.mean_distortion),
            "nothing found on": f"{row.failures:,}" if some_failed else NO_VALUE,
            "query saving": NO_VALUE if row.saving is None else f"{row.saving:.1f}x" if row.saving else "not reached",
        }
        for row in rows
    ]
    if reference and reference.complete:
        failures = f"{reference.not_found.sum():,}" if some_failed else NO_VALUE
        known = {"attack": WHITE_BOX, "median": text(reference.median), "nothing found on": failures}
        lines.append({column: known.get(column, NO_VALUE) for column in lines[0]})
    hint = f"The smallest change found that fools the model ({figures.scale.name}), over the images that it gets right."
    if some_failed:
        hint += " An image with nothing found is infinite in the median, and the largest possible change in the mean."
    if any(row.saving is not None for row in rows):
        hint += " The saving is how many times fewer queries reach the median of Foolbox's or ART's best attack here."
    return Table.of(titled(figures, "Size of the change"), hint, lines)


def _fids(figures: Figures) -> Table | None:
    if not figures.fid:
        return None
    score = next(iter(figures.fid.values())).adversarials
    hint = (
        f"FID-{score.dims} ({score.weights} weights) says how unlike the originals the changed images look. A low FID "
        "means something only if it is also below two controls: white noise of the same size, and the same changes "
        "shuffled among the images. Other clean images show what sampling alone scores."
    )
    lines = [
        _lead(figures, attack, queries)
        | {"images": f"{report.adversarials.samples[1]:,}"}
        | {FID_COLUMNS[name]: rounded(value, 4) for name, value in fid_scores(report).items()}
        for (attack, queries), report in figures.fid.items()
    ]
    return Table.of(titled(figures, "Distance from the data manifold"), hint, lines)
