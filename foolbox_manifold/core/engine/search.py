"""A whole search: from a plan and a task to a result, with its progress bar and warnings."""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from ..interruptions import interruption
from ..progress import progress_bar
from ..result import Result, in_type_of
from ..status import SearchWarning, Status
from .driver import Driver
from .noise import Noise
from .plan import Plan
from .random_models import MOST_TO_CERTIFY
from .task import Outcome, Task

SUSPICIOUSLY_MANY = 8
CURES = {
    Status.NO_START_FOUND: "That does not show that they are robust: give starting points or more queries.",
    Status.UNCONFIRMED: "The model's answers vary, and no point held when asked about again: give more queries.",
}


def search(plan: Plan, task: Task) -> Result:
    driver = Driver(plan, task)
    count, budget = len(driver.domain), plan.max_queries or 0
    adversarials = driver.domain.originals.clone()
    snapshots = {queries: adversarials.clone() for queries in driver.keep_at}
    done: dict[int, Outcome] = {}

    def collect(outcome: Outcome) -> None:
        original = driver.domain.originals[outcome.index]
        adversarials[outcome.index] = original if outcome.adversarial is None else outcome.adversarial
        for queries, point in outcome.snapshots.items():
            snapshots[queries][outcome.index] = original if point is None else point
        done[outcome.index] = replace(outcome, adversarial=None, snapshots={})

    def result() -> Result:
        rows = [done.get(index) for index in range(count)]
        blanks = {k: np.full(np.shape(v), math.nan) for row in done.values() for k, v in row.details.items()}
        found = Result(
            adversarials=adversarials,
            distances=np.array([row.distance if row else math.inf for row in rows], dtype=np.float64),
            queries=np.array([row.queries if row else 0 for row in rows], dtype=np.int64),
            status=np.array([(row.status if row else Status.INTERRUPTED).value for row in rows], dtype=str),
            history=[row.history if row else np.empty((0, 2)) for row in rows],
            norm=plan.norm.value,
            seed=driver.seed,
            snapshots=snapshots,
            details={
                name: np.array([row.details.get(name, blank) if row else blank for row in rows], np.float64)
                for name, blank in blanks.items()
            },
            model_is_random=any(row.noise is Noise.RANDOM for row in done.values()),
        )
        return in_type_of(task.inputs, found)

    def run(bar: Any) -> None:
        while driver.busy:
            for outcome in driver.step():
                collect(outcome)
                unspent[outcome.index] = max(budget - outcome.queries, 0)
                bar.set_postfix_str(f"{len(done)} of {count} images", refresh=False)
            bar.update(driver.queries + int(unspent.sum()) - bar.n)

    unspent = np.zeros(count, dtype=int)
    try:
        with closing(driver), _progress(plan, count) as bar:
            run(bar)
            if driver.noise.worst is Noise.RANDOM:
                # Images that ended before the model showed itself use the queries that they have left.
                for row in done.values():
                    left = budget - row.queries if budget else math.inf
                    if row.noise is not Noise.RANDOM and 0 < row.distance < math.inf and left >= MOST_TO_CERTIFY:
                        driver.restart(row.index, replace(row, adversarial=adversarials[row.index]).as_head_start())
                run(bar)
    except (Exception, KeyboardInterrupt) as error:
        for outcome in driver.so_far():
            collect(outcome)
        raise interruption(error, result(), "the best points so far are in this exception's .result") from error
    for message in _concerns([done[index] for index in range(count)]):
        warnings.warn(message, SearchWarning, stacklevel=3)
    return result()


def _progress(plan: Plan, count: int) -> Any:
    """With no budget there is no total, so the bar only counts."""
    total = plan.max_queries and count * plan.max_queries
    return progress_bar(type(plan.algorithm).__name__, plan.verbose, total=total, unit="query")


def _concerns(finished: list[Outcome]) -> Iterator[str]:
    for status in (*CURES, Status.CRASHED):
        if group := [outcome for outcome in finished if outcome.status is status]:
            indices = ", ".join(str(outcome.index) for outcome in group[:10]) + ", ..." * (len(group) > 10)
            cure = CURES.get(status, group[0].error)
            yield f"{status} for {len(group)} of {len(finished)} inputs ({indices}). {cure}"
    if any(outcome.noise is Noise.RANDOM for outcome in finished):
        yield "the model gave different answers for the same input, so only points that held on repeats count"
    if len(finished) >= SUSPICIOUSLY_MANY and {o.status for o in finished} == {Status.ALREADY_ADVERSARIAL}:
        yield "every input is already adversarial; check the labels, the preprocessing and `targeted`"
