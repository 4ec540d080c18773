"""Labels: read from the caller, and from a model's scores."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .arrays import to_numpy, to_torch
from .outputs import scores_in

ABSTAINED = -1
"""The label of an answer that names no class."""


def class_key(name: str) -> str:
    """What the spellings of one class name have in common."""
    return unicodedata.normalize("NFC", name).strip().replace("_", " ").casefold()


def class_indices(labels: Any, count: int, classes: int | None = None) -> Tensor:
    """Labels given as (N,), (N, 1) or one-hot, as int64 (N,). pandas objects are read by position."""
    given = to_numpy(labels)
    if given.ndim not in (1, 2) or len(given) != count:
        raise ValueError(f"got labels of shape {given.shape} for {count} inputs; give one for each")
    if given.dtype.kind not in "biuf":
        given = np.array(given.tolist())
    if given.dtype.kind not in "biuf":
        raise ValueError("labels must be class indices: whole numbers from 0, with none missing")
    values = given.astype(np.float64)
    if values.ndim == 2 and values.shape[1] > 1:
        values = _marked_columns(values, classes)
    if not (np.isfinite(values) & (values >= 0) & (values == values.round())).all():
        raise ValueError("labels must be class indices: whole numbers from 0")
    if classes is not None:
        check_classes(int(values.max(initial=0)), classes)
    indices = torch.from_numpy(values.reshape(count).astype(np.int64))
    return indices.to(labels.device) if isinstance(labels, Tensor) else indices


def _marked_columns(rows: NDArray[np.float64], classes: int | None) -> NDArray[Any]:
    """The class that each row marks. Smoothed labels and a model's logits mark their greatest."""
    one_peak = (rows == rows.max(1, keepdims=True)).sum(1) == 1
    distribution = (rows >= 0).all(1) & np.isclose(rows.sum(1), 1, atol=0.01)
    logits = (rows < 0).any() and (rows != rows.round()).any()
    if (unclear := np.flatnonzero(~(np.isfinite(rows).all(1) & one_peak & (distribution | logits)))).size:
        raise ValueError(
            f"the labels have {rows.shape[1]} columns, and a row such as "
            f"{np.array2string(rows[unclear[0]], threshold=8)} is not one-hot; give exactly one class for each "
            "input, with no id column"
        )
    if classes not in (None, rows.shape[1]):
        raise ValueError(f"one-hot labels need a column for each of the {classes} classes, not {rows.shape[1]}")
    columns: NDArray[Any] = rows.argmax(1)
    return columns


def indices_among(labels: Sequence[Any], class_values: Sequence[Any]) -> list[int]:
    """For a model whose classes have values of their own, as scikit-learn's `classes_`: the index of each label.
    The labels may be all values or all indices, and are refused where both readings fit and differ."""
    places = {class_key(value) if isinstance(value, str) else value: index for index, value in enumerate(class_values)}
    places |= {value: index for index, value in enumerate(class_values)}
    as_values = [places.get(label, places.get(class_key(str(label)), -1)) for label in labels]
    shown = np.array2string(np.array(class_values), threshold=10, separator=", ")
    if all(label in range(len(class_values)) for label in labels):
        if -1 not in as_values and as_values != list(labels):
            raise ValueError(
                f"the model's classes are {shown}, so the labels could be those values or their indices; "
                "include a label that settles it, or give an attack one-hot labels: y[:, None] == model.classes_"
            )
        return [int(label) for label in labels]
    if -1 in as_values:
        raise ValueError(f"there is a label {labels[as_values.index(-1)]!r}, but the model's classes are {shown}")
    return as_values


def check_classes(highest_label: int, classes: int) -> None:
    if highest_label >= classes:
        raise ValueError(f"there is a label {highest_label}, but the model's classes are 0 to {classes - 1}")


def score_rows(outputs: Any, count: int) -> Tensor:
    """A model's output as (count, classes)."""
    scores = to_torch(scores_in(outputs))
    if scores.ndim != 2 or len(scores) != count:
        raise ValueError(
            f"the model returned shape {tuple(scores.shape)} for {count} inputs, not a row of scores for "
            "each; if it returns labels, wrap it in LabelModel"
        )
    if scores.shape[1] < 2:
        raise ValueError("the model has one output; give it a score for each class, or wrap it in LabelModel")
    return scores


def checked_scores(outputs: Any, count: int) -> Tensor:
    """For callers that read the scores themselves."""
    scores = score_rows(outputs, count)
    _refuse_nan(bool(scores.isnan().any()))
    return scores


def labels_of(scores: Tensor) -> Tensor:
    """On the host, so that a GPU is waited for once. A row abstains if it is all zeros, or their logarithms."""
    rows = (scores.float() if scores.element_size() < 4 else scores).cpu().numpy()
    highest = rows.max(1)
    _refuse_nan(bool(np.isnan(highest).any()))
    return torch.from_numpy(np.where(rows.any(1) & (highest > -math.inf), rows.argmax(1), ABSTAINED))


def abstains(scores: Tensor) -> Tensor:
    return labels_of(scores) == ABSTAINED


def top_labels(outputs: Any, count: int, highest_label: int = 0) -> Tensor:
    scores = score_rows(outputs, count)
    check_classes(highest_label, scores.shape[1])
    return labels_of(scores)


def _refuse_nan(has_nan: bool) -> None:
    """NaN has an argmax too, and would pass for a success."""
    if has_nan:
        raise ValueError("the model returned NaN scores")


def binary_labels(probabilities: Any) -> Tensor:
    """From a model with one output, the probability of class 1."""
    values = to_torch(probabilities).flatten()
    if not ((values >= 0) & (values <= 1)).all():
        raise ValueError("a model with one output must return a probability; end it with a sigmoid")
    return (values > 0.5).long()
