"""What the engine asks the model about, and why."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from enum import Enum

from torch import Tensor


class Purpose(Enum):
    SEARCH = "search"
    """A step of the algorithm. One adversarial answer makes the point a candidate for the result."""
    VOTE = "vote"
    """A step of the algorithm on a random model, where one answer proves nothing."""
    AUDIT = "audit"
    """The engine's own check on a point."""
    ALONE = "alone"
    """An audit that gets a model call to itself, so that the very same call can be made again."""

    @property
    def is_audit(self) -> bool:
        return self in (Purpose.AUDIT, Purpose.ALONE)


@dataclass(frozen=True)
class Request:
    """Rows of offsets from one image."""

    offsets: Tensor
    purpose: Purpose


type Asking[T] = Generator[Request, list[float], T]
"""It is sent, for each row, the point's distance if it is adversarial and else inf."""


@dataclass(frozen=True)
class Queries:
    """One batch for the model. Row i belongs to image `images[i]`."""

    points: Tensor
    images: list[int]
    purposes: list[Purpose]


type Oracle = Callable[[Queries], list[bool | None]]
"""Says which points are adversarial. None means that the model abstained, which is never a success."""


class RequestStream[Rows: (Tensor, Request), Answer]:
    """Hands out a generator's requests in pieces, so that a batch or a budget can end anywhere in one. The
    generator is sent the answers to each request whole.

    Attributes:
        request: The one that is being answered.
        waiting: Its rows that have no answer yet; 0 once the generator has ended.
    """

    def __init__(self, requests: Generator[Rows, list[Answer], object]) -> None:
        self._requests: Generator[Rows, list[Answer], object] = requests
        self._answers: list[Answer] = []
        self.waiting = 0
        self._open(next(requests, None))

    def take(self, limit: int) -> Tensor:
        done = len(self._answers)
        return self._rows if not done and self.waiting <= limit else self._rows[done : done + limit]

    def give(self, answers: list[Answer]) -> None:
        self._answers += answers
        self.waiting -= len(answers)
        if not self.waiting:
            complete, self._answers = self._answers, []
            try:
                self._open(self._requests.send(complete))
            except StopIteration:
                del self.request, self._rows

    def close(self) -> None:
        self._requests.close()

    def _open(self, request: Rows | None) -> None:
        if request is None:
            return
        self.request: Rows = request
        self._rows: Tensor = request.offsets if isinstance(request, Request) else request
        self.waiting = self._rows.shape[0]
        if not self.waiting:
            raise RuntimeError("an algorithm asked about no points, which would loop for free")
