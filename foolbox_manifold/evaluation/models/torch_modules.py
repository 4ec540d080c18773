"""Torch modules."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import foolbox
import torch
from torch import Tensor, nn

from ...core.arrays import Bounds, is_channels_last
from ...core.devices import best_device
from ...core.fingerprints import digest
from ...core.outputs import final_widths, scores_in
from . import exported
from .borrowed import Borrowed, device_of
from .gradients import as_foolbox
from .normalisation import Normalisation
from .options import ModelOptions
from .victim import Answers, Victim, read_scores


@dataclass
class Network:
    """A module behind its normalisation. Each process puts it on the device at its own first call.

    Attributes:
        load: Gives the module on a device.
        prepare: Turns the inputs into what the module takes.
        rows: The least and the most inputs that the module takes at a time.
    """

    load: Callable[[torch.device], nn.Module]
    device: torch.device
    prepare: Callable[[Tensor], Tensor]
    bounds: Bounds
    rows: tuple[int, int] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def module(self) -> nn.Module:
        return self.load(self.device)

    @cached_property
    def _dtype(self) -> torch.dtype:
        return next((weight.dtype for weight in self.module.parameters() if weight.is_floating_point()), torch.float32)

    @cached_property
    def _class_counts(self) -> set[int]:
        return final_widths(self.module)

    @cached_property
    def _unchecked_statistics(self) -> list[tuple[Tensor, Tensor]]:
        return [(buffer, buffer.clone()) for name, buffer in self.module.named_buffers() if "running_" in name]

    def scores(self, points: Tensor) -> Tensor:
        inputs = self.prepare(points.to(self.device)).to(self._dtype)
        return in_batches(lambda batch: scores_in(self.module(batch), self._class_counts), inputs, self.rows)

    def ask(self, points: Tensor) -> Answers:
        statistics = self._unchecked_statistics
        with torch.no_grad():
            scores = self.scores(points)
        if not all(buffer.equal(before) for buffer, before in statistics):
            raise ValueError(
                "the model's batch normalisation learns from its inputs, even in eval mode; "
                "make its forward pass use the stored statistics"
            )
        self._unchecked_statistics = []
        return read_scores(scores, len(points))

    def differentiable(self) -> foolbox.Model:
        return as_foolbox(self.scores, self.bounds, self.device)

    def victim(self, name: str, weights_digest: str, module: nn.Module) -> Victim:
        """`module` is the one that `load` gives, on any device."""
        sides: list[tuple[int, int]] = []
        if hasattr(module, "range_constraints"):
            exported.check_eval_mode(module, name)
            self.rows, *sides = exported.input_sizes(module, name)
        return Victim(
            name,
            weights_digest,
            self.ask,
            self.bounds,
            channels_last=is_channels_last([most for _, most in sides]),
            shape=tuple(most for _, most in sides) if sides and all(a == b for a, b in sides) else None,
            # Other accelerators lack operations that the search needs, so it stays on the CPU beside them.
            device=self.device if self.device.type == "cuda" else torch.device("cpu"),
            accelerated=self.device.type != "cpu",
            differentiable=self.differentiable,
        )


def in_batches(function: Callable[[Tensor], Tensor], points: Tensor, rows: tuple[int, int] | None) -> Tensor:
    """For a model that was exported for certain batch sizes. Too small a batch is padded."""
    if rows is None:
        return function(points)
    least, most = rows
    parts = [
        function(torch.cat([part, part[:1].expand(max(least - len(part), 0), *part.shape[1:])]))[: len(part)]
        for part in points.split(most)
    ]
    return torch.cat(parts)


def from_module(module: nn.Module, name: str, options: ModelOptions, *, stays: bool = True) -> Victim:
    """A module that `stays` runs where it is, unless a device is given."""
    options.allow("a torch module", "mean", "std")
    bounds = options.bounds or (0, 1)
    device = device_of(module) if stays and options.device is None else best_device(options.device)
    return module_victim(module, name, device, Normalisation.of(options, bounds), bounds)


def module_victim(
    module: nn.Module, name: str, device: torch.device, prepare: Callable[[Tensor], Tensor], bounds: Bounds
) -> Victim:
    borrowed = Borrowed(module)
    victim = Network(borrowed.on, device, prepare, bounds).victim(name, digest(module), module)
    return replace(victim, undisturbed=borrowed.undisturbed)
