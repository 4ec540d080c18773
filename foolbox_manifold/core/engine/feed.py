"""A generator's requests, handed out in pieces."""

from collections.abc import Generator
from typing import Generic, TypeVar

from torch import Tensor

Answer = TypeVar("Answer")


class Feed(Generic[Answer]):
    """Lets a batch or a budget end anywhere in a request. The generator is sent each answer list whole."""

    def __init__(self, requests: Generator[Tensor, list[Answer], object]) -> None:
        self._requests = requests
        self._answers: list[Answer] = []
        self.waiting = 0
        """Rows of the current request that have no answer yet; 0 once the generator has ended."""
        self._open(next(requests, None))

    def take(self, limit: int) -> Tensor:
        done = len(self._answers)
        return self._request if not done and self.waiting <= limit else self._request[done : done + limit]

    def give(self, answers: list[Answer]) -> None:
        self._answers += answers
        self.waiting -= len(answers)
        if not self.waiting:
            complete, self._answers = self._answers, []
            try:
                self._open(self._requests.send(complete))
            except StopIteration:
                del self._request

    def close(self) -> None:
        self._requests.close()

    def _open(self, request: Tensor | None) -> None:
        if request is not None:
            self._request, self.waiting = request, request.shape[0]
            if not self.waiting:
                raise RuntimeError("an algorithm asked about no points, which would loop for free")
