"""A job on a worker, and what comes back from it."""

import threading
import time
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import cloudpickle

from ..folder.records import Findings
from .job import Job, Shared

POST_SECONDS = 1.0


class Delivery(NamedTuple):
    """What a job has found since its last delivery, the queries that it bought, and any error that ended it."""

    found: list[Findings]
    bought: int
    error: BaseException | None = None


class _StoppedError(Exception):
    pass


def work(
    shared: Shared, job: Job, stop: threading.Event | None = None, post: Callable[[Delivery], object] | None = None
) -> Delivery:
    """`post` takes what there is while the job runs, where the job cannot write its own journals."""
    found: list[Findings] = []
    bought, posted = 0, time.monotonic()

    def after_batch(queries: int) -> None:
        nonlocal found, bought, posted
        bought += queries
        if stop and stop.is_set():
            raise _StoppedError
        if post and time.monotonic() > posted + POST_SECONDS:
            post(Delivery([*found, *job.unsaved_answers()], bought))
            found, bought, posted = [], 0, time.monotonic()

    try:
        for findings in job.run(shared, after_batch):
            found.append(findings)
    except (Exception, KeyboardInterrupt) as error:
        return Delivery(found, bought, error)
    return Delivery(found, bought)


_unpickled = lru_cache(maxsize=1)(cloudpickle.loads)


def work_on_pickled(shared: bytes, job: Job, post: Callable[[Delivery], object] | None = None) -> Delivery:
    return work(_unpickled(shared), job, post=post)
