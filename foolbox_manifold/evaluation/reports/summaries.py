"""summary.csv, images.csv and summary.json. docs/reports.md gives their formats."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from . import verdict
from .classes import weakest_first
from .figures import Figures, Row
from .gate import Gate
from .shares import Share
from .tables import fid_scores

FORMAT_VERSION = 1
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
type Line = dict[str, Any]


def summary_csv(figures: Figures) -> bytes:
    return _csv(line for row in figures.rows for line in _summary_lines(figures, row))


def images_csv(figures: Figures) -> bytes:
    tally = figures.white_box.tally if figures.white_box else None
    reference = {index: tally.distances[index] for index in np.flatnonzero(tally.found).tolist()} if tally else {}
    return _csv(
        {"attack": attack}
        | {name: value for name, value in vars(result).items() if name not in ("error", "model_is_random")}
        | {
            "distance_levels": figures.scale.levels(result.distance),
            "white_box_distance": reference.get(index),
        }
        for attack in figures.attacks
        for index, result in enumerate(figures.outcomes[attack].results)
    )


def summary_json(figures: Figures, gate: Gate | None) -> bytes:
    tally, epsilon = figures.tally(), figures.leading_epsilon
    summary = {
        "kind": "summary",
        "format_version": FORMAT_VERSION,
        "verdict": [verdict.headline(figures), *verdict.findings(figures)],
        "warnings": list(verdict.concerns(figures)),
        "notes": list(verdict.remarks(figures)),
        **{name: figures.settings[name] for name in ("model", "images", "labelled", "norm", "bounds", "targets")},
        **_kind_of_run(figures),
        "images_reached": int(figures.reached.sum()),
        "images_skipped": int((~figures.included).sum()),
        "unfinished": figures.unfinished,
        "model_is_random": figures.model_is_random,
        "budgets": figures.budgets,
        "queries_spent": figures.folder.spent,
        **_share("clean_accuracy", figures.clean_accuracy),
        **_distance(figures, "epsilon", epsilon),
        **_share("robust_accuracy", tally.robust_accuracy(epsilon)),
        **_distance(figures, "median_distortion", figures.median(tally)),
        "median_queries_to_break": figures.queries_to_break(),
        "gate": None if gate is None else asdict(gate),
        "masked_gradients": figures.masked_gradients,
        "white_box": _white_box(figures),
        "rows": [line for row in figures.rows for line in _summary_lines(figures, row)],
        "statuses": figures.statuses,
        "classes": [asdict(entry) for entry in weakest_first(figures)],
    }
    return json.dumps(_finite(summary), indent=2, allow_nan=False).encode()


def _summary_lines(figures: Figures, row: Row) -> Iterator[Line]:
    fid, *controls = fid_scores(row.fid).items()
    for epsilon, robust in row.robust_accuracy.items():
        yield {
            "attack": row.attack,
            "norm": figures.settings["norm"],
            "queries": row.queries,
            "epsilon": epsilon,
            "images": int(figures.included.sum()),
            **_share("clean_accuracy", figures.clean_accuracy),
            **_share("robust_accuracy", robust),
            "median_distortion": row.median_distortion,
            "mean_distortion": row.mean_distortion,
            "failures": row.failures,
            "saving": row.saving,
            "fid": fid[1],
            **{f"fid_{name}": score for name, score in controls},
            "fid_weights": row.fid.adversarials.weights if row.fid else None,
            "fid_images": row.fid.adversarials.samples[1] if row.fid else None,
            "epsilon_levels": figures.scale.levels(epsilon),
            "median_distortion_levels": figures.scale.levels(row.median_distortion),
            "mean_distortion_levels": figures.scale.levels(row.mean_distortion),
            **_kind_of_run(figures),
            "undecided": row.undecided[epsilon],
            "white_box_accuracy": figures.white_box.tally.accuracy_range(epsilon)[0] if figures.white_box else None,
        }


def _kind_of_run(figures: Figures) -> Line:
    return {"targeted": figures.targeted, "total_queries": figures.total_queries, "partial": figures.partial}


def _white_box(figures: Figures) -> Line | None:
    if (white_box := figures.white_box) is None:
        return None
    tally = white_box.tally
    return {
        "attack": white_box.attack,
        "images_compared": int(white_box.compared.sum()),
        "labels_clearly_closer": int(white_box.beaten.sum()),
        **_distance(figures, "median_distortion", tally.median),
        "failures": int(tally.not_found.sum()),
        "rows": [
            _distance(figures, "epsilon", eps) | _share("robust_accuracy", tally.robust_accuracy(eps))
            for eps in figures.epsilons
        ],
    }


def _share(name: str, share: Share) -> Line:
    return {name: share.value, f"{name}_low": share.low, f"{name}_high": share.high}


def _distance(figures: Figures, name: str, distance: float) -> Line:
    return {name: distance, f"{name}_levels": figures.scale.levels(distance)}


def _finite(value: Any) -> Any:
    """JSON has no inf and no NaN."""
    if isinstance(value, dict):
        return {key: _finite(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_finite(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv(lines: Iterable[Line]) -> bytes:
    file = io.StringIO()
    writer = csv.writer(file)
    for number, line in enumerate(lines):
        if not number:
            writer.writerow(line)
        # A spreadsheet would run such a cell as a formula.
        writer.writerow(f"'{v}" if isinstance(v, str) and v.startswith(FORMULA_STARTS) else v for v in line.values())
    # A file's name may hold bytes that are not text.
    return file.getvalue().encode(errors="backslashreplace")
