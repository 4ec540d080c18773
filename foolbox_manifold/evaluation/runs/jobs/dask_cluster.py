"""Jobs on a Dask cluster, which shares no disk with the run."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import cloudpickle

from .deliveries import Delivery, work_on_pickled
from .job import Job, Shared

# Once a run is killed its queue fills up, and its jobs wait without buying queries until they give up.
MOST_UNREAD, PATIENCE_SECONDS = 2, 600  # the first is for each thread


def thread_count(client: Any) -> int:
    return max(sum(client.nthreads().values()), 1)


@contextmanager
def on_cluster(shared: Shared, client: Any) -> Iterator[tuple[Callable[[Job], Delivery], Callable[[], list[Delivery]]]]:
    """Gives the function to submit, and one that fetches what running jobs have posted.

    The model travels as a plugin, which unlike scattered data also reaches a worker that starts later or again.
    """
    import distributed

    class Parcel(distributed.WorkerPlugin):
        def __init__(self, content: bytes) -> None:
            self.content = content

    name = f"foolbox-manifold-{uuid.uuid4().hex}"
    client.register_plugin(Parcel(cloudpickle.dumps(shared)), name=name)
    try:
        with closing(_queue(name, client, MOST_UNREAD * thread_count(client))) as queue:
            yield partial(_work, name), lambda: [cloudpickle.loads(each) for each in queue.get(batch=True)]
    finally:
        client.unregister_worker_plugin(name)


def _work(name: str, job: Job) -> Delivery:
    from distributed import get_worker

    parcel: Any = get_worker().plugins[name]

    def post(delivery: Delivery) -> None:
        with closing(_queue(name)) as queue:
            queue.put(cloudpickle.dumps(delivery), timeout=PATIENCE_SECONDS)

    return work_on_pickled(parcel.content, job, post)


def _queue(name: str, client: Any = None, most: int = 1) -> Any:
    """The first to name a queue sets its size."""
    import distributed

    make: Callable[..., Any] = distributed.Queue
    return make(name, client, most)
