"""A torch module that belongs to the user."""

import copy
import io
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
        if not isinstance(self.module, torch.jit.ScriptModule):
            return _arrived, (self.module,)
        # TorchScript refuses pickle.
        torch.jit.save(self.module, file := io.BytesIO())
        return _arrived, (file.getvalue(),)


def _arrived(sent: nn.Module | bytes | None) -> Borrowed:
    module = torch.jit.load(io.BytesIO(sent)) if isinstance(sent, bytes) else sent
    if module is not None:
        switch_to_eval(module)
    return Borrowed(module)


def device_of(module: nn.Module) -> torch.device:
    return next(chain(module.parameters(), module.buffers()), torch.empty(0)).device
