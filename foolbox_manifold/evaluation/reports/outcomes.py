"""A run folder's records, as they stood at the budgets that are reported."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import Floats
from ...core.curves import distance_at, within
from ...core.status import Status
from .shares import Flags


@dataclass(frozen=True)
class ImageResult:
    """One attack on one image at the largest budget. The fields are those of a record."""

    index: int
    name: str
    label: int | None
    status: str
    queries: int
    distance: float | None
    png_distance: float | None
    correct: bool | None
    label_name: str | None
    prediction: int | None
    prediction_name: str | None
    target: int | None
    target_name: str | None
    fooled_into: int | None
    fooled_into_name: str | None
    error: str | None
    model_is_random: bool

    @classmethod
    def at(cls, budget: int, record: dict[str, Any], distance: float) -> ImageResult:
        stored = cls(**{field.name: record[field.name] for field in fields(cls)})
        result = replace(stored, distance=distance if math.isfinite(distance) else None)
        if stored.queries <= budget:
            return result
        # The record is of a longer run, and tells how that one ended.
        failure = Status.UNCONFIRMED if stored.model_is_random else Status.NO_START_FOUND
        status = failure if result.distance is None else Status.BUDGET_SPENT
        result = replace(result, status=status.value, queries=budget, error=None)
        if result.distance == stored.distance:
            return result
        if result.distance is None or stored.target is None:
            result = replace(result, fooled_into=None, fooled_into_name=None)
        return replace(result, png_distance=None)


@dataclass(frozen=True)
class Outcomes:
    """What one attack found, or several together. Each array has a row for each image.

    Attributes:
        curves: The distance at each number of queries in the grid.
        stopped_at: The queries after which the search was cut short, or inf if it ran to its end.
        first_within: For each epsilon, the query that first broke the image, or inf.
        closest: The attack that came closest, and its result.
    """

    curves: Floats
    stopped_at: Floats
    first_within: Floats
    crashed: Flags
    closest: list[tuple[str, ImageResult]]

    @classmethod
    def read(
        cls, attack: str, records: Iterable[dict[str, Any]], grid: NDArray[np.int64], epsilons: Sequence[float]
    ) -> Outcomes:
        curves, first_within, results, budget = [], [], [], int(grid[-1])
        for record in records:
            history = np.reshape(record["history"], (-1, 2))
            if record["status"] == Status.ALREADY_ADVERSARIAL:
                history = np.zeros((1, 2))
            history = history[history[:, 0] <= budget]
            curve = distance_at(history, grid)
            curves.append(np.full_like(curve, math.nan) if record["status"] == Status.SKIPPED else curve)
            first_within.append([min(history[within(history[:, 1], eps), 0], default=math.inf) for eps in epsilons])
            results.append(ImageResult.at(budget, record, float(curve[-1])))
        return cls(
            np.array(curves),
            np.array([result.queries if result.status == Status.INTERRUPTED else math.inf for result in results]),
            np.array(first_within, float),
            np.array([result.status == Status.CRASHED for result in results]),
            [(attack, result) for result in results],
        )

    @classmethod
    def worst_of(cls, several: Sequence[Outcomes]) -> Outcomes:
        winners = np.argmin([outcomes.curves[:, -1] for outcomes in several], 0)
        return cls(
            np.stack([outcomes.curves for outcomes in several]).min(0),
            np.stack([outcomes.stopped_at for outcomes in several]).min(0),
            np.stack([outcomes.first_within for outcomes in several]).min(0),
            np.stack([outcomes.crashed for outcomes in several]).any(0),
            [several[winner].closest[index] for index, winner in enumerate(winners)],
        )

    @property
    def results(self) -> list[ImageResult]:
        return [result for _, result in self.closest]

    def only_at(self, columns: Flags) -> Outcomes:
        return replace(self, curves=self.curves[:, columns])
