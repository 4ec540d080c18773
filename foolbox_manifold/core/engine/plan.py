"""The settings that every attack shares."""

from dataclasses import dataclass

from ..algorithms import Algorithm
from ..checks import check_choice, check_count
from ..norms import Norm
from ..reducers import Reducer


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
        check_count("levels", self.levels, 2, optional=True)
        check_choice("verbose", self.verbose, (False, True))
        if self.norm not in self.algorithm.norms:
            name = type(self.algorithm).__name__
            raise ValueError(f"{name} minimises only the L-infinity norm; for L2, use ManifoldAttack")
        if len(self.reducers) > 1 and not self.algorithm.takes_several_reducers:
            raise ValueError("only ManifoldAttack takes several reducers; give this attack one")
        if self.max_queries is None and not self.algorithm.stops_by_itself:
            raise ValueError("this attack has no stopping rule of its own; give it max_queries")
