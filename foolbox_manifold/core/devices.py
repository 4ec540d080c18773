"""Where models run."""

from typing import Any

import torch

type Device = str | torch.device | None


def best_device(device: Device = None) -> torch.device:
    """`device`, checked, or else the best that there is. A bare "cuda" is the current GPU of whichever process
    uses it."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        count = torch.get_device_module(chosen).device_count()
    except RuntimeError, TypeError:
        raise ValueError(f"unknown device {device!r}; write cpu, cuda, cuda:1 or mps") from None
    if (chosen.index or 0) >= count:
        raise ValueError(f"there is no device {chosen} here: PyTorch sees {count} of that kind; leave device out")
    return chosen


def is_at(actual: torch.device, wanted: torch.device) -> bool:
    return actual.type == wanted.type and (actual.type == "cpu" or wanted.index in (None, actual.index))


def is_on_accelerator(array: Any) -> bool:
    """For an array of torch, JAX, TensorFlow or NumPy, each of which has "cpu" in the name of that device."""
    return "cpu" not in str(getattr(array, "device", "cpu")).casefold()
