"""Runs jobs here, in local processes, or on the user's executor."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from ....core.checks import check_count
from ..folder.records import Findings
from .dask_cluster import on_cluster, thread_count
from .deliveries import POST_SECONDS, Delivery, work, work_on_pickled
from .job import Job, Shared

MOST_OVERLAPPING_JOBS = 8


@dataclass(frozen=True)
class Workers:
    """A place to run jobs.

    Attributes:
        count: How many jobs run at a time.
        per_model: How many of them keep one model busy together.
        share_disk: Whether a job can write its own journals.
        run: Gives the findings of some jobs, and tells a function of the queries that they buy.
    """

    count: int
    per_model: int
    share_disk: bool
    run: Callable[[Iterator[Job], Callable[[int], object]], Iterator[Findings]]


def check_workers(executor: Any, processes: int | None) -> None:
    check_count("workers", processes, optional=True)
    if not (executor is None or isinstance(executor, Executor) or hasattr(executor, "get_executor")):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client; got {executor!r}")
    if executor is not None and processes is not None:
        raise ValueError("give either workers or an executor (--dask), not both")


@contextmanager
def start_workers(shared: Shared, executor: Any, processes: int | None) -> Iterator[Workers]:
    is_here = executor is None and (processes or 1) == 1
    if is_here and shared.victim.concurrency == 1:
        yield Workers(1, 1, True, lambda jobs, on_queries: (f for job in jobs for f in job.run(shared, on_queries)))
        return
    with ExitStack() as stack:
        if is_here:
            # A job waits for the slowest call of each batch, so several keep the calls in flight meanwhile.
            executor = stack.enter_context(ThreadPoolExecutor(min(shared.victim.concurrency, MOST_OVERLAPPING_JOBS)))
        count = getattr(executor, "_max_workers", processes or os.process_cpu_count() or 1)
        share_disk = executor is None or isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)
        stop = None
        posted: Callable[[], list[Delivery]] = list
        if isinstance(executor, ThreadPoolExecutor):
            stack.callback((stop := threading.Event()).set)
            do: Callable[[Job], Delivery] = partial(work, shared, stop=stop)
        elif isinstance(executor, Executor):
            do = partial(work_on_pickled, cloudpickle.dumps(shared))
        elif executor is None:
            executor, do = stack.enter_context(_local_processes(shared, count)), _work_in_own_process
        else:
            do, posted = stack.enter_context(on_cluster(shared, executor))
            count, executor = thread_count(executor), executor.get_executor(pure=False)
        run = partial(_run_on, executor, do, posted, stop, 2 * count)
        yield Workers(count, count if is_here else 1, share_disk, run)


def _run_on(
    executor: Executor,
    do: Callable[[Job], Delivery],
    posted: Callable[[], list[Delivery]],
    stop: threading.Event | None,
    in_flight: int,
    jobs: Iterator[Job],
    on_queries: Callable[[int], object],
) -> Iterator[Findings]:
    """Only so many jobs exist at a time, which keeps memory flat. After an error, those under way are collected.
    After Ctrl-C they are only if `stop` can cut them short."""
    pending: set[Future[Delivery]] = set()
    failure: BaseException | None = None
    try:
        while pending := pending | {executor.submit(do, job) for job in islice(jobs, in_flight - len(pending))}:
            try:
                done, pending = wait(pending, POST_SECONDS / 2, FIRST_COMPLETED)
            except KeyboardInterrupt as cancelled:
                if failure or not stop:
                    raise
                done, failure = set(), cancelled
            ends = [Delivery([], 0, future.exception()) if future.exception() else future.result() for future in done]
            # A job's posts were all made before it ended.
            for found, bought, error in [*posted(), *ends]:
                failure = failure or error
                on_queries(bought)
                yield from found
            if failure:
                jobs, pending = iter(()), {future for future in pending if not future.cancel()}
                if stop:
                    stop.set()
    finally:
        for future in pending:
            future.cancel()
    if failure:
        raise failure


_own_process: dict[str, Shared] = {}


def _work_in_own_process(job: Job) -> Delivery:
    return work(_own_process["shared"], job)


@contextmanager
def _local_processes(shared: Shared, count: int) -> Iterator[Executor]:
    """loky, since the standard pool would run a script that has no `__main__` guard again in every worker."""
    import loky

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = (visible.split(",") if visible else list(map(str, range(torch.cuda.device_count()))))[:count]
    # A model that the user has put on a later GPU stays there.
    spread = shared.victim.accelerated and not (shared.victim.device and shared.victim.device.index)
    places = loky.backend.get_context().SimpleQueue()
    for number in range(count):
        places.put(gpus[number % len(gpus)] if gpus and spread else None)
    setup = cloudpickle.dumps(shared), places, max(torch.get_num_threads() // count, 1), os.getpid()
    pool = loky.ProcessPoolExecutor(count, initializer=_prepare_process, initargs=setup)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _prepare_process(shared: bytes, places: Any, threads: int, parent: int) -> None:
    # Put back, since loky replaces a worker whose memory has grown.
    places.put(gpu := places.get())
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    torch.set_num_threads(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    # The model's own module may lie there, as for `module:callable`.
    sys.path.append(str(Path.cwd()))
    _own_process["shared"] = cloudpickle.loads(shared)


def _exit_with(parent: int) -> None:
    """A worker that outlived a killed run would go on buying queries."""
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
