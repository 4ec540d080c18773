"""Pretrained timm models that take images in 0..1."""

import difflib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import timm
import torch
from PIL.Image import Image
from timm.data.config import resolve_model_data_config
from timm.data.transforms_factory import create_transform
from torchvision.transforms import Compose, Normalize

from .messages import in_brief

EMBEDDING_WIDTHS = (384, 512, 640, 768, 1024, 1152, 1280)


@dataclass(frozen=True)
class TimmModel:
    """A network, with the normalisation, the resize and the crop that it was evaluated with."""

    network: torch.nn.Module
    mean: tuple[float, ...]
    std: tuple[float, ...]
    shape: tuple[int, int, int]
    resize: Callable[[Image], Image]

    @classmethod
    def of(cls, network: torch.nn.Module) -> TimmModel:
        config = resolve_model_data_config(network)
        *geometry, _to_tensor, _normalize = create_transform(**config).transforms
        # Convolutions run about a third faster in this layout, whatever the input's.
        network.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        return cls(network, config["mean"], config["std"], tuple(config["input_size"]), Compose(geometry))

    @property
    def model(self) -> torch.nn.Module:
        """The network behind its normalisation."""
        return torch.nn.Sequential(Normalize(self.mean, self.std), self.network).eval()


def create_timm(name: str, **settings: Any) -> Any:
    try:
        return timm.create_model(name.removeprefix("timm/"), **settings)
    except Exception as error:
        close = difflib.get_close_matches(name, timm.list_models()) if "Unknown model" in str(error) else []
        advice = f"; timm has {', '.join(close)}" if close else ""
        raise ValueError(f"cannot load the timm model {name!r}: {in_brief(error)}{advice}") from error


def load_timm(name: str) -> TimmModel:
    """On the CPU."""
    # The registry tells before any download, but knows nothing of models from the hub or a folder.
    if (registered := name.removeprefix("timm/")) in {*timm.list_pretrained(), *timm.list_models()}:
        _check_classifier(name, vars(timm.get_pretrained_cfg(registered) or timm.models.PretrainedCfg()))
    network = create_timm(name, pretrained=True)
    _check_classifier(name, {**network.pretrained_cfg, "num_classes": network.num_classes})
    return TimmModel.of(network)


def _check_classifier(name: str, config: dict[str, Any]) -> None:
    # The last layer of these families gives an embedding, which timm counts as classes.
    is_tower = "clip" in name or "pe_core" in name
    embeds = is_tower and config["num_classes"] in EMBEDDING_WIDTHS and not config.get("label_names")
    if embeds or not config["num_classes"]:
        raise ValueError(
            f"the timm model {name!r} has no classifier, and gives features; choose a fine-tuned one, or give weights"
        )
