"""ART classifiers."""

from functools import partial
from typing import Any

import foolbox
import numpy as np
from torch import Tensor

from ...core import art_classifiers
from ...core.arrays import Bounds, is_channels_last, to_torch
from .borrowed import Borrowed
from .gradients import as_foolbox, from_another_library
from .options import ModelOptions
from .victim import Answers, Victim, check_unmoved, own_bounds

MOST_CLASS_GRADIENTS = 10


def from_art(classifier: Any, name: str, options: ModelOptions) -> Victim:
    options.allow("an ART classifier")
    shape = None if classifier.input_shape is None else tuple(classifier.input_shape)
    layout = art_classifiers.declared_channels_last(classifier)
    bounds = own_bounds(classifier.clip_values, options.bounds)
    values = art_classifiers.class_values(classifier)
    named = values is not None and all(isinstance(value, str) for value in values)
    value_range = float(np.min(bounds[0])), float(np.max(bounds[1]))
    victim = Victim(
        name,
        None,
        partial(_ask_art, classifier),
        bounds,
        is_channels_last(shape, layout) if shape else layout,
        shape=shape,
        device=art_classifiers.cuda_device_of(classifier),
        accelerated=art_classifiers.is_accelerated(classifier),
        is_function=art_classifiers.is_black_box(classifier),
        class_names=values and tuple(map(str, values)),
        class_values=None if named else values,
        differentiable=partial(_differentiable, classifier, value_range) if _has_gradients(classifier) else None,
        undisturbed=Borrowed(art_classifiers.torch_module_of(classifier)).undisturbed,
    )
    return check_unmoved(victim, "an ART classifier", options)


def _ask_art(classifier: Any, points: Tensor) -> Answers:
    return art_classifiers.predict_labels(classifier, points), classifier.nb_classes


def _has_gradients(classifier: Any) -> bool:
    # Smoothing inherits class_gradient, and raises in it.
    return hasattr(classifier, "class_gradient") and not art_classifiers.is_a(classifier, "RandomizedSmoothingMixin")


def _differentiable(classifier: Any, bounds: Bounds) -> foolbox.Model:
    """The defences run forwards, and backwards ART stands in for those with no gradient, as in its own attacks."""
    reader = art_classifiers.reading_scores(classifier)
    if art_classifiers.takes_tensors(classifier):
        return as_foolbox(lambda x: _two_columns(reader._predict_framework(x)[0]), bounds, reader.device)

    def scores(points: Tensor) -> Tensor:
        return _two_columns(to_torch(reader.predict(points.numpy(), batch_size=len(points))))

    def gradient(points: Tensor, weights: Tensor) -> Tensor:
        if reader.predict(points[:1].numpy()).size == 1:
            weights = weights[:, 1:] - weights[:, :1]
        # ART gives one class's gradient at a time, so only the classes that weigh most are followed.
        heaviest = weights.abs().topk(min(int(weights.count_nonzero(1).max()), MOST_CLASS_GRADIENTS)).indices
        total = points.new_zeros(points.shape)
        for classes in heaviest.T:
            slopes = to_torch(reader.class_gradient(points.numpy(), label=classes.contiguous().numpy()))
            total += (slopes.flatten(1) * weights.gather(1, classes[:, None])).view_as(points)
        return total

    return as_foolbox(from_another_library(scores, gradient), bounds)


def _two_columns(scores: Tensor) -> Tensor:
    """A binary model's one output is the probability of class 1."""
    rows = scores.reshape(len(scores), -1)
    return rows * rows.new_tensor([-1, 1]) + rows.new_tensor([1, 0]) if rows.shape[1] == 1 else rows
