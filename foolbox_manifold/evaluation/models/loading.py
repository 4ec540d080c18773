"""Chooses the loader for a model. Those on slow libraries are imported only when chosen."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import foolbox
import torch

from .art_estimators import from_art
from .foolbox_models import from_foolbox, from_function
from .imported import import_model
from .keras_models import from_keras, from_keras_file
from .onnx_files import from_onnx
from .options import ModelOptions
from .services import from_url
from .torch_files import ONLY_WEIGHTS, from_program, from_torch_file
from .torch_modules import from_module
from .victim import Victim

FILE_LOADERS = {
    ".onnx": from_onnx,
    **dict.fromkeys((".keras", ".h5"), from_keras_file),
    **dict.fromkeys((".pt2", ".pt", ".pth", ".ts", ".torchscript", ".ckpt", ".safetensors"), from_torch_file),
}
NAMES = "timm:NAME, torchvision:NAME, hf:ID, module:callable, http://..., or a .onnx, .pt2 or .keras file"


def load_victim(model: Any, options: ModelOptions, template: Any) -> Victim:
    """`template` is the kind of array that a model with no kind of its own is given."""
    if isinstance(model, str | os.PathLike):
        return _from_name(os.fspath(model).strip(), options, template)
    return _from_object(model, getattr(model, "__qualname__", type(model).__name__), options, template, stays=True)


def _from_object(model: Any, name: str, options: ModelOptions, template: Any, stays: bool) -> Victim:
    """A torch module that `stays` runs where it is, unless a device is given."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    if "keras" in libraries:
        return from_keras(model, name, options)
    if "transformers" in libraries:
        from .hugging_face import from_transformers

        return from_transformers(model, name, options, stays=stays)
    if isinstance(model, torch.nn.Module):
        return from_module(model, name, options, stays=stays)
    if isinstance(model, torch.export.ExportedProgram):
        return from_program(model, name, options)
    if isinstance(model, foolbox.Model):
        return from_foolbox(model, name, options, template)
    if hasattr(model, "nb_classes") and hasattr(model, "predict"):
        return from_art(model, name, options)
    if isinstance(model, Mapping):
        raise TypeError(f"the model is a dict, such as a state dict, and has no architecture; {ONLY_WEIGHTS}")
    if model is None:
        raise TypeError("the model is None; a function that builds one must return it")
    if not callable(model) or isinstance(model, type):
        advice = "pass its predict method" if hasattr(model, "predict") else "docs/models.md lists the kinds"
        raise TypeError(f"model must be a name, a model or a label function, not a {type(model).__name__}; {advice}")
    return from_function(model, name, options, template)


def _from_name(text: str, options: ModelOptions, template: Any) -> Victim:
    prefix, path = text.partition(":")[0], Path(text)
    if prefix.lower() in ("http", "https"):
        return from_url(text, options)
    if prefix == "timm":
        from .timm_names import from_timm

        return from_timm(text, options)
    if prefix == "torchvision":
        from .torchvision_names import from_torchvision

        return from_torchvision(text, options)
    if prefix == "hf" or (path / "config.json").is_file():
        from .hugging_face import from_hub

        return from_hub(text, options)
    if loader := FILE_LOADERS.get(path.suffix.lower()):
        if not path.expanduser().is_file():
            raise FileNotFoundError(f"there is no model file {path}")
        return loader(path.expanduser(), options)
    source, _, attribute = text.rpartition(":")
    is_module = source.endswith(".py") or all(part.isidentifier() for part in source.split("."))
    if not (is_module and all(part.isidentifier() for part in attribute.split("."))):
        # It may be an address with a secret, whose scheme is missing or misspelt.
        shown = "this" if set(text) & set("@?") else repr(text[:100])
        raise ValueError(f"cannot tell what model {shown} is; write {NAMES}")
    return _from_object(import_model(text), text, options, template, stays=False)
