"""Turns a function that calls its model into one that yields its queries, by running it in a thread."""

import ctypes
import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

type Ask = Callable[[Tensor], list[bool]]
"""Says which of a batch of points in 0..1 are adversarial."""

_GLOBAL_RANDOMNESS = threading.Lock()
_INSIDE_ATTACK = threading.local()


class _Stopped(BaseException):
    """Unwinds an attack whose search is over, past any `except Exception` of its own."""


class AttackThread:
    """A thread that runs only inside `resume`, on its own copy of the global random state."""

    def __init__(
        self, attack: Callable[[Ask], object], rng: np.random.Generator, patience: float, device: torch.device
    ) -> None:
        self.error = ""
        self._patience = patience
        self._requests: SimpleQueue[Tensor | None] = SimpleQueue()
        self._answers: SimpleQueue[list[bool] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, args=[attack], daemon=True)
        seed = int(rng.integers(2**32))
        # Foolbox draws on the device of its tensors, and each device has a generator of its own.
        devices = {torch.device("cpu"), device}
        self._randomness: tuple[Any, Any, dict[torch.device, Tensor]] = (
            random.Random(seed).getstate(),
            np.random.RandomState(seed).get_state(),
            {place: torch.Generator(place).manual_seed(seed).get_state() for place in devices},
        )

    def resume(self, answers: list[bool] | None) -> Tensor | None:
        """Run until the next request. None means that the attack has ended."""
        with self._own_randomness():
            if answers is None:
                self._thread.start()
            else:
                self._answers.put(answers)
            try:
                return self._requests.get(timeout=self._patience)
            except Empty:
                self.error = f"it made no query for {self._patience:g} seconds"
                return None

    def stop(self) -> None:
        self._answers.put(None)
        self._thread.join(1)
        if self._thread.is_alive():
            # It is looping without queries, and nothing else can reach it.
            thread = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_Stopped))

    def _run(self, attack: Callable[[Ask], object]) -> None:
        _INSIDE_ATTACK.yes = True
        _keep_to_one_core()
        try:
            attack(self._ask)
        except _Stopped:
            pass
        except Exception as error:
            self.error = f"{type(error).__name__}: {error}"
        finally:
            self._requests.put(None)

    def _ask(self, points: Tensor) -> list[bool]:
        if points.requires_grad:
            raise ValueError("this attack needs gradients, and the model gives labels only")
        if not len(points) or points.isnan().any():
            raise ValueError("the attack asked about NaN, or about no points")
        self._requests.put(points)
        if (answers := self._answers.get()) is None:
            raise _Stopped
        return answers

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        # An attack's own opening attack runs while the outer one holds the lock.
        with nullcontext() if hasattr(_INSIDE_ATTACK, "yes") else _GLOBAL_RANDOMNESS:
            self._swap_randomness()
            try:
                yield
            finally:
                self._swap_randomness()

    def _swap_randomness(self) -> None:
        python, numpy, pytorch = self._randomness
        swapped = {device: _swap_torch_state(device, state) for device, state in pytorch.items()}
        self._randomness = random.getstate(), np.random.get_state(), swapped
        random.setstate(python)
        np.random.set_state(numpy)


@cache
def _open_mp() -> Any:
    # Not Visual C++'s runtime, whose limit is the whole process's.
    return ThreadpoolController().select(prefix=["libgomp", "libiomp", "libomp"])


def _keep_to_one_core() -> None:
    """With a second team of OpenMP threads, the model's team sleeps between its layers and runs at half the speed.
    Unlike `torch.set_num_threads`, this limit holds for the calling thread alone."""
    torch.get_num_threads()  # torch sets up a thread at its first such call, which would undo the limit
    _open_mp().limit(limits=1)


def _swap_torch_state(device: torch.device, state: Tensor) -> Tensor:
    library, where = (torch, ()) if device.type == "cpu" else (torch.get_device_module(device), (device,))
    before: Tensor = library.get_rng_state(*where)
    library.set_rng_state(state, *where)
    return before
