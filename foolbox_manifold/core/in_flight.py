"""Keeps several slow calls going at once, and loses none of their results."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import SimpleQueue


def as_they_return[Item, Value](
    call: Callable[[Item], Value], items: Sequence[Item], threads: int, slots: threading.Semaphore
) -> Iterator[tuple[Item, Value]]:
    """Each item with its result, in the order of arrival. A call holds one of `slots`, which callers may share.

    After an error no call starts, those in flight are awaited, and the error is raised last. Ctrl-C does not wait
    for them, and since they run in daemon threads, unlike an executor's, neither does the exit.
    """
    waiting = deque(items)
    arrived: deque[tuple[Item, Value]] = deque()
    errors: list[BaseException] = []
    ended: SimpleQueue[bool] = SimpleQueue()  # False for a result, True for a thread with no more to do

    def work() -> None:
        with suppress(IndexError):
            while True:
                with slots:
                    item = waiting.popleft()
                    try:
                        arrived.append((item, call(item)))
                    except BaseException as error:
                        waiting.clear()
                        errors.append(error)
                ended.put(False)
        ended.put(True)

    working = min(threads, len(items))
    try:
        for _ in range(working):
            threading.Thread(target=work, daemon=True).start()
        while working:
            working -= ended.get()
            while arrived:
                yield arrived.popleft()
    except KeyboardInterrupt as interrupt:
        errors.insert(0, interrupt)
    finally:
        waiting.clear()
    while arrived:
        yield arrived.popleft()
    if errors:
        raise errors[0]
