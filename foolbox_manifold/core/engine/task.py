"""What the engine is given, beside the plan, and what it gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..arrays import Floats
from ..status import Status
from .noise import ModelNoise, Noise
from .requests import Oracle


@dataclass(frozen=True)
class HeadStart:
    """What an earlier search on an image spent and found, for a new one to go on from.

    Attributes:
        certified: Whether the point passed the streak that a random model demands.
    """

    queries: int
    history: list[tuple[int, float]]
    adversarial: Tensor | None
    certified: bool

    @property
    def distance(self) -> float:
        return self.history[-1][1] if self.history else math.inf


@dataclass(frozen=True)
class Terms:
    """One image's own settings, for callers that search a large set of images a part at a time.

    Attributes:
        number: Picks its random stream.
        starts: Candidate starting points. With these, it borrows none from the other images.
    """

    number: int
    budget: int | None
    starts: Tensor | None = None
    head_start: HeadStart | None = None


@dataclass(frozen=True)
class Task:
    """The data of one search, with arrays as the caller gave them.

    Attributes:
        terms: By default each image is numbered by its place in the batch, and has the plan's budget.
        call: Moves every random stream on, for an attack that is called again.
        accelerated: Whether the model runs on a GPU, though the inputs may not be there.
        device: Where the search runs. By default where the inputs are.
        concurrency: How many calls the model takes at a time. It is given them as one batch, to split evenly.
        noise: What is known of the model already.
    """

    inputs: Any
    bounds: tuple[Any, Any]
    oracle: Oracle
    targeted: bool = False
    channels_last: bool | None = None
    mask: Any = None
    starting_points: Any = None
    pool: Any = None
    threshold: float | None = None
    keep_at: Sequence[int] = ()
    terms: Sequence[Terms] | None = None
    call: int = 0
    accelerated: bool = False
    device: torch.device | None = None
    concurrency: int = 1
    noise: ModelNoise | None = None


@dataclass(frozen=True)
class Outcome:
    """What became of one image. A point is None where no adversarial is known."""

    index: int
    adversarial: Tensor | None
    distance: float
    queries: int
    status: Status
    history: Floats
    snapshots: dict[int, Tensor | None]
    details: dict[str, Any]
    error: str
    noise: Noise

    def as_head_start(self) -> HeadStart:
        history = [(int(queries), distance) for queries, distance in self.history.tolist()]
        return HeadStart(self.queries, history, self.adversarial, certified=self.noise is Noise.RANDOM)
