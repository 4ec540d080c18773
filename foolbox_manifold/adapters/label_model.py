"""A Foolbox model made from a function that returns labels."""

import copy
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import eagerpy as ep
import numpy as np
import torch
from foolbox import Model
from foolbox.types import Bounds
from numpy.typing import NDArray
from torch import Tensor

from ..core.arrays import like, to_numpy
from ..core.checks import check_choice, check_count
from ..core.in_flight import as_they_return
from ..core.labels import ABSTAINED, class_key
from .class_numbers import ClassNumbers

MOST_CLASSES = 100_000
MOST_CONCURRENCY = 1024
NEEDS_STRINGS = "the function returns strings, so give the labels as strings, or give LabelModel its classes"


class LabelModel(Model):
    """A black box that answers with one label for each input.

    Integer labels are class indices as they are. Strings match in any letter case, and are numbered by their place
    in `classes`, or else in the order first seen; attacks take them as labels directly.

    Args:
        function: Maps a batch, of the kind of array that the attack was given, to integers or strings.
        bounds: The least and the greatest input value.
        classes: Every string that the function returns. With it, any other label is an error.
        batch_size: The most inputs in one call, including the call that Foolbox adds for each epsilon.
        data_format: "channels_first" or "channels_last". By default it is read from the shape.
        concurrency: How many calls to keep in flight, up to 1,024. Above 1, the function is called from threads.
        abstain: The label with which the function declines to answer, such as -1 or "unsure", or a list of them.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        bounds: tuple[float, float],
        *,
        classes: Sequence[str] | None = None,
        batch_size: int | None = None,
        data_format: str | None = None,
        concurrency: int = 1,
        abstain: int | str | Sequence[int | str | None] = (),
    ) -> None:
        if not callable(function):
            raise TypeError(f"LabelModel needs a function from a batch to its labels; got {type(function).__name__}")
        check_count("batch_size", batch_size, optional=True)
        check_choice("data_format", data_format, ("channels_first", "channels_last", None))
        self.function, self.batch_size, self.data_format = function, batch_size, data_format
        self.numbers = ClassNumbers(classes)
        self._bounds = Bounds(*bounds)
        self._abstentions = {class_key(str(label)) for label in np.ravel(np.array(abstain, dtype=object))}
        self._set_concurrency(concurrency)

    def _set_concurrency(self, concurrency: int) -> None:
        check_count("concurrency", concurrency)
        if concurrency > MOST_CONCURRENCY:
            raise ValueError(f"concurrency must be at most {MOST_CONCURRENCY:,}; got {concurrency}")
        self.concurrency, self._slots = concurrency, threading.Semaphore(concurrency)

    def with_concurrency(self, concurrency: int) -> LabelModel:
        """A copy that keeps another number of calls in flight."""
        other = copy.copy(self)
        other._set_concurrency(concurrency)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_slots"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _slots=threading.Semaphore(state["concurrency"]))

    @property
    def bounds(self) -> Bounds:
        return self._bounds

    @property
    def classes(self) -> list[str]:
        """The string labels known so far, in the order of their numbers."""
        return list(self.numbers.names)

    def __call__(self, inputs: Any) -> Any:
        """One-hot scores, as Foolbox's criteria expect. An abstention is a row of zeros."""
        labels = self.predict(inputs)
        width = max(len(self.numbers.names), int(labels.max()) + 1 if len(labels) else 0, 2)
        return like(inputs, (labels[:, None] == torch.arange(width)).float())

    def predict(self, inputs: Any) -> Tensor:
        """The class index of each input, or -1 for an abstention."""
        labels = torch.empty(len(inputs), dtype=torch.int64)
        for rows, answered in self.answers(inputs):
            labels[rows] = answered
        return labels

    def answers(self, inputs: Any) -> Iterator[tuple[slice, Tensor]]:
        """The rows and labels of each call, as it returns. An error or Ctrl-C comes after all that have arrived."""
        batch = inputs.raw if isinstance(inputs, ep.Tensor) else inputs
        count = len(batch)
        calls = max(min(self.concurrency, count), math.ceil(count / (self.batch_size or math.inf)), 1)
        edges = [count * call // calls for call in range(calls + 1)]
        parts = [slice(first, end) for first, end in pairwise(edges) if end > first]

        def call(rows: slice) -> Tensor:
            labels = self._encoded(self.function(batch[rows]), self.numbers.number_of_answer, self._abstentions)
            if len(labels) != rows.stop - rows.start:
                raise ValueError(f"the function returned {len(labels)} labels for {rows.stop - rows.start} inputs")
            return torch.from_numpy(labels)

        if self.concurrency == 1:
            return ((rows, call(rows)) for rows in parts)
        return as_they_return(call, parts, self.concurrency, self._slots)

    def encode(self, labels: Any) -> NDArray[np.int64]:
        """The class index of each label."""
        return self._encoded(labels, self.numbers.number, set())

    def _encoded(self, labels: Any, number: Callable[[str], int], abstentions: set[str]) -> NDArray[np.int64]:
        # As objects, so that a list's numbers do not turn into text beside a string.
        mixed = isinstance(labels, list | tuple) and any(isinstance(label, str) for label in labels)
        array = np.atleast_1d(np.array(labels, dtype=object) if mixed else to_numpy(labels))
        if array.size != len(array):
            raise ValueError(f"expected one label for each input, got shape {array.shape}; take the argmax")

        def index(label: Any) -> int:
            if abstentions and class_key(str(label)) in abstentions:
                return ABSTAINED
            if isinstance(label, str):
                return number(str(label))
            if not isinstance(label, int | float | np.integer) or not 0 <= label < MOST_CLASSES or label % 1:
                raise ValueError(
                    f"labels must be strings, or whole numbers below {MOST_CLASSES:,}; got {label!r:.80}. "
                    "If that is how the model declines to answer, give it as abstain"
                )
            return int(label)

        values = array.reshape(-1).tolist()
        indices = np.array([index(value) for value in values], dtype=np.int64)
        numeric = [v for v, i in zip(values, indices, strict=True) if i != ABSTAINED and not isinstance(v, str)]
        if numeric and self.numbers.names and not self.numbers.closed:
            raise ValueError(f"the labels were strings before, and now are {numeric[:3]}")
        return indices
