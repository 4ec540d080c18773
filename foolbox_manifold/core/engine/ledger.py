"""One image's account: the queries spent, and the best point at each moment."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import torch
from torch import Tensor

from .requests import Purpose


class Ledger:
    def __init__(self, budget: int | None, keep_at: Sequence[int], spent: int = 0) -> None:
        self.budget = budget or 2**62
        self.keep_at = keep_at
        self.queries = spent
        self.abstentions = 0
        self.reset()

    @property
    def left(self) -> int:
        return self.budget - self.queries

    @property
    def next_snapshot(self) -> int:
        """The next budget at which the best point is kept."""
        position = bisect_right(self.keep_at, self.queries)
        return min(self.keep_at[position], self.budget) if position < len(self.keep_at) else self.budget

    def reset(self, best: Tensor | None = None, history: Sequence[tuple[int, float]] = ()) -> None:
        """Forget every point, but for one that an earlier search found."""
        self.best, self.history = best, list(history)
        self.distance = history[-1][1] if history else math.inf
        self._kept: dict[int, tuple[Tensor, float]] = {}
        if best is not None:
            self._kept = {q: (best, self.distance) for q in self.keep_at if q >= history[-1][0]}

    def enter(self, offsets: Tensor, distances: list[float], purpose: Purpose) -> None:
        """Count queries the moment they are answered, so that an interruption loses none."""
        self.queries += len(distances)
        if purpose is Purpose.SEARCH:
            self.record(offsets, distances)

    def record(self, offsets: Tensor, distances: list[float]) -> None:
        """Note the improvements among the latest queries, which must not straddle a snapshot."""
        closest = None
        for row, distance in enumerate(distances):
            if distance < self.distance:
                closest, self.distance = row, distance
                self.history.append((self.queries - len(distances) + row + 1, distance))
        if closest is not None:
            self.best = torch.select_copy(offsets, 0, closest)
            self._kept |= {q: (self.best, self.distance) for q in self.keep_at if q >= self.queries}

    def settle(self, offset: Tensor, distance: float) -> None:
        """Make a confirmed point the result, so that the record claims nothing closer than it."""
        self.best, self.distance = offset, distance
        farther = [entry for entry in self.history if entry[1] > distance]
        self.history = [*farther, (self.history[min(len(farther), len(self.history) - 1)][0], distance)]
        self._kept |= {q: (offset, distance) for q, (_, kept) in self._kept.items() if kept <= distance}

    def best_at(self, queries: int) -> Tensor | None:
        return self._kept[queries][0] if queries in self._kept else None
