"""A torch module that belongs to the user."""

import copy
from contextlib import AbstractContextManager
from itertools import chain
from typing import Any

import torch
from torch import nn

from ...core.devices import is_at
from ...core.eval_mode import switch_to_eval, undisturbed


class Borrowed:
    """A worker process gets a copy of it, which is in eval mode for good."""

    def __init__(self, module: nn.Module | None) -> None:
        self.module = module

    def undisturbed(self) -> AbstractContextManager[None]:
        return undisturbed(self.module)

    def on(self, device: torch.device) -> nn.Module:
        """The module if it is there, and else a copy."""
        assert self.module is not None
        if is_at(device_of(self.module), device):
            return self.module
        moved = copy.deepcopy(self.module).to(device)
        switch_to_eval(moved)
        return moved

    def __reduce__(self) -> tuple[Any, ...]:
        if hasattr(self.module, "range_constraints"):
            raise TypeError("an exported module cannot be sent to a worker; give its ExportedProgram or its .pt2 file")
        return _arrived, (self.module,)


def _arrived(module: nn.Module | None) -> Borrowed:
    if module is not None:
        switch_to_eval(module)
    return Borrowed(module)


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.parameters(), module.buffers()), torch.empty(0)).device
