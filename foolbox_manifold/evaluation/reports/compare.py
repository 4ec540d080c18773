"""`compare`: several finished runs in one report."""

import os
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...core.storage import PathLike, write_atomically
from .compared_runs import ComparedRuns
from .comparison_page import comparison_page, comparison_text
from .evaluation import Evaluation

type Run = Evaluation | PathLike
# Each is a part of the question that a run answers. The model, the data and the attacks may differ.
MUST_MATCH = {
    "norm": "norm",
    "targets": "targets",
    "shape": "input shape",
    "bounds": "bounds",
    "labelled": "use of labels",
    "total_queries": "total budget",
}


class Comparison(ComparedRuns):
    """What `compare` returns. Printing it gives the verdict and the tables.

    Attributes:
        runs: Each `Evaluation`, by name.
        epsilons: The sizes of change at which they are compared.
        differences: A `Difference` for each epsilon and each run that has the same images as an earlier one.
        spreads: A `Spread` for each epsilon and each set of runs that differ only in their seeds.
    """

    def __init__(self, runs: Mapping[str, Evaluation], out: PathLike | None) -> None:
        super().__init__(runs)
        self._out = None if out is None else Path(out).absolute()
        if self._out:
            write_atomically(self._out, comparison_page(self))

    @property
    def report(self) -> Path:
        """The HTML report. With no `out` it is written now, to a temporary file that is not deleted."""
        self._out = self._out or Path(tempfile.mkdtemp(prefix="foolbox-manifold-")) / "comparison.html"
        if not self._out.exists():
            write_atomically(self._out, comparison_page(self))
        return self._out

    def __str__(self) -> str:
        return comparison_text(self)


def compare(runs: Sequence[Run] | Mapping[str, Run], out: PathLike | None = None) -> Comparison:
    """Put finished runs in one report, with no queries.

    Args:
        runs: Two or more run folders or results of `evaluate`, or a dict of them by name. Differences are taken
            from the first.
        out: The HTML file to write.

    Raises:
        ValueError: If a run is partial, or the runs differ in norm, targets, budget, input shape or bounds.
    """
    if isinstance(runs, str | os.PathLike | Evaluation) or len(runs) < 2:
        raise ValueError("compare needs at least two runs")
    if out is not None and Path(out).is_dir():
        raise ValueError(f"{out} is a folder; name the HTML file to write")
    given = runs.values() if isinstance(runs, Mapping) else runs
    opened = [run if isinstance(run, Evaluation) else Evaluation.open(run) for run in given]
    named = dict(zip(map(str, runs) if isinstance(runs, Mapping) else _names(opened), opened, strict=True))
    _check(named)
    return Comparison(named, out)


def _names(runs: list[Evaluation]) -> list[str]:
    """The last parts of each folder's path, as many as tell the folders apart."""
    paths = [run.folder.path.resolve() if run.folder.path else None for run in runs]
    stored = [path for path in paths if path]
    if repeated := [path for path, count in Counter(stored).items() if count > 1]:
        raise ValueError(f"{repeated[0]} is given twice")
    depth = 1
    while len({path.parts[-depth:] for path in stored}) < len(stored):
        depth += 1
    return [
        Path(*path.parts[-depth:]).as_posix() if path else f"{run.settings['model']} (run {number})"
        for number, (run, path) in enumerate(zip(runs, paths, strict=True), 1)
    ]


def _question(run: Evaluation) -> dict[str, Any]:
    question = {words: run.settings[name] for name, words in MUST_MATCH.items()}
    question["largest budget"] = run.budgets[-1]
    # Under a total budget the epsilons decide where the queries go.
    return question | {"epsilons": run.epsilons if run.total_queries else None}


def _check(runs: dict[str, Evaluation]) -> None:
    first_name, first = next(iter(runs.items()))
    for name, run in runs.items():
        if run.partial:
            raise ValueError(f"{name} is a partial run; finish it before comparing it")
        if not run.included.any():
            raise ValueError(f"{name} has no image to compare, since every label is its target")
        question = _question(run)
        for words, value in _question(first).items():
            if question[words] != value:
                raise ValueError(
                    f"{first_name} and {name} do not compare: they differ in {words} ({value} and {question[words]})"
                )
        same = {key: run.settings[key] == first.settings[key] for key in ("data_digest", "targets_digest")}
        if run.settings["targets"] == "given" and same["data_digest"] and not same["targets_digest"]:
            raise ValueError(f"{first_name} and {name} do not compare: they were given different targets")
