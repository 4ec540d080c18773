"""Pretrained timm models that take images in 0..1."""

from collections.abc import Callable
from dataclasses import dataclass

import timm
import torch
from PIL.Image import Image
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torchvision.transforms import Compose, Normalize


@dataclass(frozen=True)
class TimmModel:
    """The network behind its normalisation, and the resize and crop that it was evaluated with."""

    model: torch.nn.Module
    shape: tuple[int, int, int]
    resize: Callable[[Image], Image]


def load_timm(name: str) -> TimmModel:
    try:
        network = timm.create_model(name.removeprefix("timm/"), pretrained=True)
    except Exception as error:
        raise ValueError(f"cannot load the timm model {name!r}: {error}") from error
    config = resolve_model_data_config(network)
    model = torch.nn.Sequential(Normalize(config["mean"], config["std"]), network).eval().requires_grad_(False)
    *geometry, _to_tensor, _normalize = create_transform(**config).transforms
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # Convolutions run about a third faster in this layout, whatever the input's.
    return TimmModel(model.to(device).to(memory_format=torch.channels_last), config["input_size"], Compose(geometry))
