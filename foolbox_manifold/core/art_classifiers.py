"""Labels, bounds and layout from an ART classifier, read by its attributes alone."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .labels import top_labels


def predict_labels(classifier: Any, points: Tensor) -> Tensor:
    """Goes through `predict`, where the defences run."""
    scores = np.asarray(classifier.predict(points.cpu().numpy(), batch_size=len(points)))
    if scores.shape in ((len(points), 1), (len(points),)) and classifier.nb_classes == 2:
        if not ((scores >= 0) & (scores <= 1)).all():
            raise ValueError("a model with one output must return a probability; end it with a sigmoid")
        return torch.from_numpy(scores.reshape(-1) > 0.5).long()
    # BlackBoxClassifier copies an index label into every column, which would read as class 0.
    if hasattr(classifier, "predict_fn") and (scores == scores[:, :1].round()).all(1).any():
        raise ValueError("predict_fn returned the same number for every class; return one-hot labels")
    return top_labels(scores, len(points))


def declared_channels_last(classifier: Any) -> bool | None:
    channels_first = getattr(classifier, "channels_first", None)
    return None if channels_first is None else not channels_first
