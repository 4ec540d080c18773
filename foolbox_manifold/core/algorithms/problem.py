"""What an algorithm is, what it is given, and what it tells."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ..norms import Norm
from ..reducers import Subspace, all_pixels

type Search[T] = Generator[Tensor, list[bool], T]
"""Yields rows of offsets from the original, and is sent whether each is adversarial."""

DEFAULT_BUDGET = 10_000
GRID_PROBE = 1.2  # levels, root mean square
BLOCK = 16


@lru_cache
def _normal_blocks(device: torch.device) -> Tensor:
    half = torch.randn(2048, BLOCK, generator=torch.Generator().manual_seed(0))
    return torch.cat([half, -half]).to(device)


@dataclass(frozen=True, eq=False)
class Problem:
    """One image to attack. Offsets are flat, and in units where the bounds span 0..1.

    Attributes:
        rounds: Whether audits have shown that the model rounds coarsely. It can turn true during the search.
    """

    image: Tensor
    lower: Tensor
    upper: Tensor
    norm: Norm
    grid_step: float
    targeted: bool
    subspaces: list[Subspace]
    offered_starts: Callable[[], Iterator[Tensor]]
    rng: np.random.Generator
    rounds: Callable[[], bool] = lambda: False

    @property
    def size(self) -> int:
        return self.lower.shape[0]

    @property
    def is_image(self) -> bool:
        return self.image.ndim in (2, 3) and min(self.image.shape[-2:]) >= 4

    @property
    def subspace(self) -> Subspace:
        """The one space of an attack that takes one reducer."""
        return self.subspaces[0] if self.subspaces else all_pixels(self.size)

    @property
    def least_probe(self) -> float:
        """The L2 length below which the pixel grid, or else float32, swallows most of a probe."""
        return math.sqrt(self.size) * max(GRID_PROBE * self.grid_step, 1e-7)

    @cached_property
    def free(self) -> Tensor | None:
        """1 where a value may change and 0 where not. None if all may."""
        free = self.upper > self.lower
        return None if free.all() else free.float()

    @cached_property
    def generator(self) -> torch.Generator:
        return torch.Generator(self.image.device).manual_seed(int(self.rng.integers(2**63)))

    def preferring(self, starts: list[Tensor]) -> Problem:
        """The same problem, with these starts offered before the caller's."""
        offered = self.offered_starts
        return replace(self, offered_starts=lambda: chain(starts, offered()))

    def tensor(self, values: ArrayLike) -> Tensor:
        """Numbers from the host, on the image's device."""
        return torch.from_numpy(np.ascontiguousarray(values, np.float32)).to(self.image.device)

    def clip(self, offsets: Tensor) -> Tensor:
        return offsets.clamp(self.lower, self.upper)

    def masked(self, directions: Tensor) -> Tensor:
        return directions if self.free is None else directions * self.free

    def normal(self, *shape: int) -> Tensor:
        """Standard normal noise. Large draws are dealt in blocks from a table, which is many times faster."""
        count, device = math.prod(shape), self.image.device
        if count < 4096:
            return torch.randn(shape, generator=self.generator, device=device)
        table = _normal_blocks(device)
        rows = torch.randint(len(table), (math.ceil(count / BLOCK),), generator=self.generator, device=device)
        return table.index_select(0, rows).view(-1)[:count].view(shape)

    def draw(self, subspace: Subspace, count: int) -> Tensor:
        """Random directions in a subspace, of no set length."""
        return self.masked(subspace.lift(self.normal(count, *subspace.shape)))


@dataclass
class Trace:
    """What an algorithm has to tell. It may be stopped at any query, so it cannot return this.

    Attributes:
        latest_normal: A boundary point, and the estimate of the normal there.
        findings: Gives further figures for `Result.details`. It is called once, when the search has ended.
    """

    steps: int = 0
    error: str = ""
    latest_normal: tuple[Tensor, Tensor] | None = None
    findings: Callable[[], dict[str, Any]] = field(default=dict)

    def details(self) -> dict[str, Any]:
        return {"steps": self.steps, **self.findings()}


class Algorithm(ABC):
    """An attack's settings, as a frozen dataclass that validates itself, and its search."""

    norms: ClassVar[tuple[Norm, ...]] = (Norm.L2, Norm.LINF)
    takes_several_reducers: ClassVar[bool] = False

    @property
    def stops_by_itself(self) -> bool:
        return False

    def most_at_once(self, size: int) -> int:
        """How many images of `size` values may be under way together."""
        return sys.maxsize

    @abstractmethod
    def search(self, problem: Problem, trace: Trace) -> Search[None]:
        """Ask about points until stopped. The engine keeps the closest adversarial one."""


def step_limit(steps: int | None, max_queries: int | None, stock_steps: int) -> int | None:
    """A budget lifts the stock limit on steps, but not one that the caller set."""
    return stock_steps if steps is None and max_queries is None else steps
