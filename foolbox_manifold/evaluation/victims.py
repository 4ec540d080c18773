"""Models of every kind, as one function from a batch to labels."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import foolbox
import numpy as np
import torch
from torch import Tensor

from ..core import art_classifiers
from ..core.arrays import Bounds, is_channels_last, like
from ..core.labels import checked_scores
from ..label_model import LabelModel
from ..oracles import declared_channels_last, label_model_of
from .fingerprints import digest

Answers = tuple[Tensor, int | None]
"""The labels, and the number of classes where the model shows it."""


@dataclass(frozen=True)
class Victim:
    """A model, and what is known of its input. None stands for unknown."""

    name: str
    digest: str
    ask: Callable[[Tensor], Answers]
    bounds: tuple[Any, Any]
    channels_last: bool | None = None
    layout_is_assumed: bool = False
    shape: tuple[int, ...] | None = None
    resize: Callable[[Any], Any] | None = None
    device: torch.device | None = None
    label_model: LabelModel | None = None
    module: torch.nn.Module | None = None
    is_timm: bool = False

    @property
    def value_range(self) -> Bounds:
        return float(np.min(self.bounds[0])), float(np.max(self.bounds[1]))

    def predict(self, points: Tensor) -> Tensor:
        return self.ask(points)[0]


@contextmanager
def in_eval_mode(model: object) -> Iterator[None]:
    """In training mode, batch normalisation would answer by the batch, and learn from the attack."""
    switched = list(model.modules()) if isinstance(model, torch.nn.Module) and model.training else []
    modes = [module.training for module in switched]
    for module in switched:
        module.training = False
    try:
        yield
    finally:
        for module, mode in zip(switched, modes, strict=True):
            module.training = mode


def load_victim(model: Any, bounds: Bounds | None, template: Any) -> Victim:
    """`template` is the kind of array that a model with no kind of its own is given."""
    if isinstance(model, str | Path):
        return _from_name(str(model), bounds, template)
    name = getattr(model, "__qualname__", type(model).__name__)
    if isinstance(model, torch.nn.Module):
        parameter = next(model.parameters(), torch.zeros(()))
        ask = partial(_ask_torch, model, parameter.dtype)
        return Victim(
            name, digest(model), ask, bounds or (0, 1), channels_last=False, device=parameter.device, module=model
        )
    if hasattr(model, "nb_classes") and hasattr(model, "predict"):
        shape = None if model.input_shape is None else tuple(model.input_shape)
        layout = art_classifiers.declared_channels_last(model)
        limits = _own_bounds(model.clip_values, bounds)
        last = is_channels_last(shape, layout) if shape else layout
        return Victim(name, digest(model), partial(_ask_art, model), limits, last, shape=shape)
    if not callable(model):
        raise TypeError(f"model must be a name, a torch, Foolbox or ART model, or a label function; got {model!r}")
    if not isinstance(model, foolbox.Model):
        model = LabelModel(model, bounds or (0, 1))
    return Victim(
        name,
        digest(model),
        partial(_ask_foolbox, model, model.dummy.raw if hasattr(model, "dummy") else template),
        _own_bounds(model.bounds, bounds),
        declared_channels_last(model),
        # These two declare channels last whatever the model takes.
        layout_is_assumed=isinstance(model, foolbox.JAXModel | foolbox.TensorFlowModel),
        device=model.device if isinstance(model, foolbox.PyTorchModel) else None,
        label_model=label_model_of(model),
    )


def _own_bounds(own: Any, given: Bounds | None) -> tuple[Any, Any]:
    if own is not None and given is not None and (np.min(own[0]), np.max(own[1])) != tuple(given):
        raise ValueError(f"the model has bounds of its own, which are not {given}; leave bounds out")
    return (own[0], own[1]) if own is not None else given or (0, 1)


def _from_name(text: str, bounds: Bounds | None, template: Any) -> Victim:
    if text.startswith("timm:"):
        from ..core.timm_models import load_timm

        loaded = load_timm(text.removeprefix("timm:"))
        victim = load_victim(loaded.model, _own_bounds((0, 1), bounds), template)
        return replace(victim, name=text, shape=loaded.shape, resize=loaded.resize, is_timm=True)
    if text.lower().endswith(".onnx"):
        return _from_onnx(Path(text), bounds)
    module, _, attribute = text.rpartition(":")
    if not module:
        raise ValueError(f"cannot tell what model {text!r} is; write timm:NAME, module:callable or FILE.onnx")
    sys.path.insert(0, str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the model {text!r}: {error}") from error
    finally:
        sys.path.remove(str(Path.cwd()))
    model = found if isinstance(found, torch.nn.Module | foolbox.Model) or not callable(found) else found()
    if isinstance(model, torch.nn.Module) and model.training:
        model.eval()
    return replace(load_victim(model, bounds, template), name=text)


def _from_onnx(path: Path, bounds: Bounds | None) -> Victim:
    content = path.read_bytes()
    try:
        sizes = _session(content).get_inputs()[0].shape[1:]
    except ImportError:
        raise ImportError("ONNX models need onnxruntime; install this package's [onnx] extra") from None
    except Exception as error:
        raise ValueError(f"cannot load the ONNX model {path}: {error}") from error
    known = [size if isinstance(size, int) else sys.maxsize for size in sizes]
    shape = None if sys.maxsize in known else tuple(known)
    return Victim(
        path.name,
        digest(content),
        partial(_ask_onnx, content),
        bounds or (0, 1),
        is_channels_last(known),
        shape=shape,
    )


@lru_cache(maxsize=1)
def _session(content: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Spinning threads would take the cores from the attack between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(content, options)


def _read(outputs: Any, count: int) -> Answers:
    scores = checked_scores(outputs, count)
    return scores.argmax(1), scores.shape[1]


def _ask_torch(model: torch.nn.Module, dtype: torch.dtype, points: Tensor) -> Answers:
    with torch.no_grad():
        outputs = model(points.to(dtype))
    return _read(getattr(outputs, "logits", outputs), len(points))


def _ask_art(classifier: Any, points: Tensor) -> Answers:
    return art_classifiers.predict_labels(classifier, points), classifier.nb_classes


def _ask_foolbox(model: foolbox.Model, template: Any, points: Tensor) -> Answers:
    labels, classes = _read(model(like(template, points)), len(points))
    return labels, None if label_model_of(model) else classes


def _ask_onnx(content: bytes, points: Tensor) -> Answers:
    session = _session(content)
    (entry,) = session.get_inputs()
    # A file that was exported with a fixed batch size takes no other.
    size = entry.shape[0] if isinstance(entry.shape[0], int) else len(points)
    padded = torch.cat([points, points[:1].expand(-len(points) % size, *points.shape[1:])])
    outputs = [session.run(None, {entry.name: batch.numpy()})[0] for batch in padded.split(size)]
    return _read(np.concatenate(outputs)[: len(points)], len(points))
