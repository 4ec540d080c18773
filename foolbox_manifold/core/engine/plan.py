"""The settings that every attack shares."""

from dataclasses import dataclass, replace
from typing import Any

from ..algorithms import Algorithm
from ..checks import check_choice, check_count
from ..norms import Norm
from ..reducers import Reducer

NORM_NAMES = {Norm.L2: "L2", Norm.LINF: "L-infinity"}


@dataclass(frozen=True)
class Plan:
    """An attack with no framework: what both adapters and `evaluate` hand to the engine."""

    algorithm: Algorithm
    norm: Norm
    reducers: tuple[Reducer, ...] = ()
    max_queries: int | None = None
    seed: int | None = None
    batch_size: int | None = None
    levels: int | None = None
    verbose: bool = False

    def __post_init__(self) -> None:
        check_count("max_queries", self.max_queries, optional=True)
        check_count("seed", self.seed, 0, optional=True)
        check_count("batch_size", self.batch_size, optional=True)
        if self.levels != 0:
            check_count("levels", self.levels, 2, optional=True)
        check_choice("verbose", self.verbose, (False, True))
        if self.norm not in self.algorithm.norms:
            name = type(self.algorithm).__name__
            raise ValueError(
                f"{name} minimises only the {NORM_NAMES[self.algorithm.norms[0]]} norm; use ManifoldAttack"
            )
        if len(self.reducers) > 1 and not self.algorithm.takes_several_reducers:
            raise ValueError("only ManifoldAttack takes several reducers; give this attack one")
        if self.max_queries is None and not self.algorithm.stops_by_itself:
            raise ValueError("this attack has no stopping rule of its own; give it max_queries")

    @property
    def is_scheduled(self) -> bool:
        """Whether the algorithm plans ahead by its budget, so that a short run is not the start of a long one."""
        return hasattr(self.algorithm, "with_budget")

    def with_budget(self, budget: int) -> Plan:
        algorithm: Any = self.algorithm
        algorithm = algorithm.with_budget(budget) if self.is_scheduled else algorithm
        return replace(self, max_queries=budget, algorithm=algorithm)
