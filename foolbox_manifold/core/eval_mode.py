"""Asks a user's torch module without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


def switch_to_eval(module: nn.Module) -> None:
    """In training mode, batch normalisation would answer by the batch, and learn from the attack.

    Dropout or noise layers that alone were switched on, in a model in eval mode, are a defence, and stay on.
    The flags are set directly, since an exported module refuses `eval()`.
    """
    training = _in_training(module)
    if module in training or any(layer.state_dict() or list(layer.children()) for layer in training):
        for layer in training:
            layer.training = False


def _in_training(module: nn.Module) -> list[nn.Module]:
    return [layer for layer in module.modules() if layer.training]


@contextmanager
def undisturbed(module: nn.Module | None) -> Iterator[None]:
    """Runs the module in eval mode, and hands it back with the modes, buffers and gradients that it had."""
    if module is None:
        yield
        return
    training = _in_training(module)
    buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]
    learning = [(weight, weight.grad) for weight in module.parameters() if weight.requires_grad]
    try:
        switch_to_eval(module)
        for weight, _ in learning:
            weight.requires_grad_(False)
        yield
    finally:
        for layer in training:
            layer.training = True
        # Only this mode may write to the tensors of a module that was built in it.
        with torch.inference_mode():
            for buffer, before in buffers:
                if not buffer.equal(before):
                    buffer.resize_as_(before).copy_(before)
            for weight, gradient in learning:
                weight.requires_grad_(True).grad = gradient
