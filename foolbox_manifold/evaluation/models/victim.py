"""A model of any kind, as one function from a batch to labels."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import foolbox
import numpy as np
import torch
from torch import Tensor

from ...adapters.label_model import LabelModel
from ...core.arrays import Bounds
from ...core.devices import best_device, is_at
from ...core.labels import labels_of, score_rows
from .options import ModelOptions

type Answers = tuple[Tensor, int | None]
"""The labels, and the number of classes where the model shows it."""


@dataclass(frozen=True)
class Victim:
    """A model, and what is known of it. None stands for unknown.

    Attributes:
        digest: Of a module's or a file's weights. It can show that a model has changed, but never that it has not.
        resize: The model's own resize and crop, for a Pillow image or a (C, H, W) tensor.
        device: Where its inputs must be.
        accelerated: Whether it runs on a GPU, and so wants large batches.
        label_model: For a label function or a service, where a query may cost money.
        is_function: Whether it is a label function, a service or ART's `BlackBoxClassifier`, whose code is unseen.
        takes_8_bit: Whether its inputs are rounded to 8 bits on their way, as in a PNG file.
        class_names: In the order of its classes.
        class_values: The numbers that its classes have in place of 0, 1, 2, ..., as scikit-learn's `classes_`.
        is_timm: Whether timm or torchvision says that its classes are ImageNet's.
        calls: Where one batch takes several calls, yields the answers of each.
        differentiable: Gives it as a Foolbox model with gradients, for the white-box reference.
        undisturbed: The context in which it is asked. It leaves the user's model as it was.
    """

    name: str
    digest: str | None
    ask: Callable[[Tensor], Answers]
    bounds: tuple[Any, Any]
    channels_last: bool | None = None
    layout_is_assumed: bool = False
    shape: tuple[int, ...] | None = None
    resize: Callable[[Any], Any] | None = None
    device: torch.device | None = None
    accelerated: bool = False
    label_model: LabelModel | None = None
    is_function: bool = False
    takes_8_bit: bool = False
    class_names: tuple[str, ...] | None = None
    class_values: tuple[float, ...] | None = None
    is_timm: bool = False
    calls: Callable[[Tensor], Iterator[tuple[slice, Tensor]]] | None = None
    differentiable: Callable[[], foolbox.Model] | None = None
    undisturbed: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def value_range(self) -> Bounds:
        return float(np.min(self.bounds[0])), float(np.max(self.bounds[1]))

    def predict(self, points: Tensor) -> Tensor:
        return self.ask(points)[0]

    @property
    def concurrency(self) -> int:
        """How many calls it takes at a time."""
        return self.label_model.concurrency if self.label_model else 1

    def answers(self, points: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """The labels of each call's rows, as that call returns. An error comes after every answer that arrived."""
        yield from self.calls(points) if self.calls else [(slice(0, len(points)), self.predict(points))]


def own_bounds(own: Any, given: Bounds | None) -> tuple[Any, Any]:
    if own is not None and given is not None and (np.min(own[0]), np.max(own[1])) != tuple(given):
        raise ValueError(f"the model has bounds of its own, {np.min(own[0]):g} to {np.max(own[1]):g}; leave bounds out")
    return (own[0], own[1]) if own is not None else given or (0, 1)


def check_unmoved(victim: Victim, kind: str, options: ModelOptions) -> Victim:
    """For a model that chooses its own device."""
    if options.device is not None:
        wanted = best_device(options.device)
        is_there = is_at(victim.device, wanted) if victim.device else victim.accelerated == (wanted.type != "cpu")
        if not (is_there or options.device_is_shared):
            raise ValueError(f"device (--device) does not apply to {kind}, which cannot be moved; leave it out")
    return victim


def read_scores(outputs: Any, count: int) -> Answers:
    scores = score_rows(outputs, count)
    return labels_of(scores), scores.shape[1]
