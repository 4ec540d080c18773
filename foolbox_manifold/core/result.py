"""What a search found."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from .arrays import Floats, like, to_torch
from .curves import distance_at, within
from .sensitivity import Sensitivity
from .status import Status
from .storage import PathLike, load_tensors, save_tensors


@dataclass(frozen=True, eq=False)
class Result:
    """The record of one search. Row i of every field belongs to image i.

    Attributes:
        adversarials: In the caller's tensor type. Where none was found, the original.
        distances: In the attack's norm and the model's units; inf where none was found.
        queries: How many inputs the model was shown for each image.
        status: The text of each image's `Status`.
        history: For each image, a row of (queries, distance) at every improvement.
        norm: "l2" or "linf".
        seed: The seed used, which was drawn afresh if none was given.
        snapshots: The adversarials at each budget in the search's `keep_at`.
        details: Other figures for each image, such as "steps"; NaN where an image has none.
        model_is_random: Whether the model gave different answers to the very same call.
    """

    adversarials: Any = field(repr=False)
    distances: Floats
    queries: NDArray[np.int64]
    status: NDArray[np.str_]
    history: list[Floats] = field(repr=False)
    norm: str
    seed: int
    snapshots: dict[int, Any] = field(repr=False)
    details: dict[str, Floats] = field(repr=False)
    model_is_random: bool = False

    @property
    def success(self) -> NDArray[np.bool_]:
        """Whether each image has an adversarial."""
        return np.isfinite(self.distances)

    @property
    def sensitivity(self) -> Sensitivity | None:
        """What `ManifoldAttack` learnt of the victim. None for other attacks, and for non-images."""
        if "band_edges" not in self.details:
            return None
        found = self.details
        edges = np.nanmax(found["band_edges"], 0)
        return Sensitivity(edges, found["luminance"], found["chroma"], found["places"])

    def distances_at(self, queries: int) -> Floats:
        """Each image's best distance within its first `queries` queries.

        On a random model, points are confirmed only at the end and at the budgets in the search's `keep_at`, so
        any other budget is refused.
        """
        if self.model_is_random and queries < self.queries.max() and queries not in self.snapshots:
            raise ValueError(
                f"the model is random, and no point was confirmed at {queries} queries; search with keep_at=[{queries}]"
            )
        return np.array([distance_at(rows, queries) for rows in self.history], dtype=np.float64)

    def success_rate(self, epsilon: float = math.inf, queries: int | None = None) -> float:
        """The share of all images with an adversarial within `epsilon`, after `queries` or at the end."""
        distances = self.distances if queries is None else self.distances_at(queries)
        return float(within(distances, epsilon).mean()) if len(distances) else math.nan

    def adversarials_at(self, queries: int) -> Any:
        """The adversarials as they stood at one of the budgets in the search's `keep_at`."""
        if queries not in self.snapshots:
            raise ValueError(f"nothing was kept at {queries} queries; search with keep_at=[{queries}]")
        return self.snapshots[queries]

    def save(self, path: PathLike) -> None:
        """Write one safetensors file."""
        arrays = {
            "adversarials": self.adversarials,
            "distances": self.distances,
            "queries": self.queries,
            "history": np.concatenate([np.empty((0, 2)), *self.history]),
            **{f"snapshots/{queries}": points for queries, points in self.snapshots.items()},
            **{f"details/{name}": values for name, values in self.details.items()},
        }
        save_tensors(
            path,
            "result",
            {name: to_torch(array) for name, array in arrays.items()},
            status=self.status.tolist(),
            history_lengths=[len(rows) for rows in self.history],
            norm=self.norm,
            seed=self.seed,
            model_is_random=self.model_is_random,
            torch=isinstance(self.adversarials, torch.Tensor),
        )

    @classmethod
    def load(cls, path: PathLike) -> Result:
        """Read what `save` wrote. Torch adversarials come back on the CPU, and all others as NumPy."""
        tensors, fields = load_tensors(path, "result")

        def group(prefix: str) -> dict[str, torch.Tensor]:
            return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}

        result = cls(
            adversarials=tensors["adversarials"],
            distances=tensors["distances"].numpy(),
            queries=tensors["queries"].numpy(),
            status=np.array(fields["status"], dtype=str),
            history=np.split(tensors["history"].numpy(), np.cumsum(fields["history_lengths"]))[:-1],
            norm=fields["norm"],
            seed=fields["seed"],
            snapshots={int(queries): points for queries, points in group("snapshots/").items()},
            details={name: values.numpy() for name, values in group("details/").items()},
            model_is_random=fields["format_version"] > 1 and fields["model_is_random"],
        )
        return result if fields["torch"] else in_type_of(np.empty(0), result)


def in_type_of(template: Any, result: Result) -> Result:
    snapshots = {queries: like(template, points) for queries, points in result.snapshots.items()}
    return replace(result, adversarials=like(template, result.adversarials), snapshots=snapshots)


def rejecting(result: Result, rejected: NDArray[np.bool_]) -> Result:
    """The result with the adversarials that a judge turned down counted as failures."""
    rejected = rejected & result.success
    return replace(
        result,
        distances=np.where(rejected, math.inf, result.distances),
        status=np.where(rejected, Status.REJECTED.value, result.status),
        history=[rows[:0] if drop else rows for rows, drop in zip(result.history, rejected, strict=True)],
    )
