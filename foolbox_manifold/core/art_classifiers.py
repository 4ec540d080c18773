"""Labels, layout and device from an ART classifier, read by its attributes alone."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .arrays import to_numpy
from .labels import binary_labels, class_indices, indices_among, top_labels
from .outputs import scores_in

NOT_ONE_HOT = "predict_fn must return one-hot labels or a score for each class"


def predict_labels(classifier: Any, points: Tensor) -> Tensor:
    """With the defences running. Smoothing and `HighConfidence` abstain with a row of zeros."""
    reader = reading_scores(classifier)
    scores = _scores(reader, points)
    if scores.shape in ((len(points), 1), (len(points),)) and classifier.nb_classes == 2:
        return binary_labels(scores)
    # A subclass's function cannot be watched, so its class indices are known by their copies.
    if (
        reader is classifier
        and is_black_box(classifier)
        and ((scores == scores[:, :1].round()).all(1) & scores.any(1)).any()
    ):
        raise ValueError(f"{NOT_ONE_HOT}; it gave the same number for every class")
    return top_labels(scores, len(points))


def _scores(classifier: Any, points: Tensor) -> NDArray[Any]:
    if not takes_tensors(classifier) or classifier.postprocessing_defences or "predict" in vars(classifier):
        return np.asarray(classifier.predict(points.cpu().numpy(), batch_size=len(points)))
    # The same steps as in `predict`, which would copy the batch between the host and the device three times.
    with torch.no_grad():
        return to_numpy(classifier._predict_framework(points.to(classifier.device, copy=True))[0].float())


def takes_tensors(classifier: Any) -> bool:
    """Whether it is ART's own PyTorchClassifier, with all its preprocessing written in torch."""
    is_pytorch = _is_arts_own(classifier) and type(classifier).__name__ == "PyTorchClassifier"
    return is_pytorch and bool(classifier.all_framework_preprocessing)


def _is_arts_own(classifier: Any) -> bool:
    return type(classifier).__module__.startswith("art.")


def reading_scores(classifier: Any) -> Any:
    """The classifier, or a view of it that finds the scores in a dict or a tuple before ART reads them."""
    kind = type(classifier)
    # A user's subclass may keep state as it predicts, which a view would lose.
    if not _is_arts_own(classifier):
        return classifier
    readers: dict[str, Any] = {}
    if is_black_box(classifier):
        readers["_predict_fn"] = partial(_rows_of, classifier._predict_fn, classifier.nb_classes)
    elif kind.__name__ in ("PyTorchClassifier", "PyTorchRandomizedSmoothing"):
        readers["_model"] = _LastScores(classifier._model, classifier.nb_classes)
    else:
        return classifier
    # copy.copy would go through ART's __getstate__, which writes the model to disk.
    view = object.__new__(kind)
    vars(view).update(vars(classifier), **readers)
    return view


def _rows_of(predict: Callable[[Any], Any], classes: int, points: Any) -> Any:
    """BlackBoxClassifier would copy a class index into every column, and class 0 would read as an abstention."""
    rows = to_numpy(scores_in(predict(points), [classes]))
    # One input's row may come bare.
    if rows.shape != (len(points), classes) and (len(points), rows.shape) != (1, (classes,)):
        raise ValueError(f"{NOT_ONE_HOT}, shaped {(len(points), classes)}; got shape {rows.shape}")
    return rows


class _LastScores(torch.nn.Module):
    """ART's wrapper returns a list of the layers' outputs, and reads the last."""

    def __init__(self, wrapper: torch.nn.Module, classes: int) -> None:
        super().__init__()
        self._model, self._classes = wrapper, classes

    def forward(self, points: Tensor) -> list[Tensor]:
        return [scores_in(self._model(points)[-1], [self._classes])]


def label_indices(classifier: Any, y: Any, count: int) -> Tensor:
    """The column of the scores that each label stands for."""
    labels, values = to_numpy(y), class_values(classifier)
    if values is not None and labels.shape in ((count,), (count, 1)):
        labels = np.array(indices_among(labels.reshape(count).tolist(), values))
    return class_indices(labels, count, classifier.nb_classes)


def class_values(classifier: Any) -> tuple[Any, ...] | None:
    """scikit-learn's `classes_`, where they are not the indices themselves."""
    model = getattr(classifier, "model", None)
    values = tuple(np.asarray(getattr(model, "classes_", ())).tolist())
    if values == tuple(range(len(values))):
        return None
    if not hasattr(model, "predict_proba"):
        raise ValueError(
            "ART takes the labels of a model with no predict_proba for indices, and this one's classes_ are not "
            "0, 1, 2, ...; fit it on indices"
        )
    return values


def declared_channels_last(classifier: Any) -> bool | None:
    channels_first = getattr(classifier, "channels_first", None)
    return None if channels_first is None else not channels_first


def torch_module_of(classifier: Any) -> torch.nn.Module | None:
    module = getattr(classifier, "model", None)
    return module if isinstance(module, torch.nn.Module) else None


def is_black_box(classifier: Any) -> bool:
    return hasattr(classifier, "_predict_fn")


def cuda_device_of(classifier: Any) -> torch.device | None:
    """The GPU of a PyTorch estimator, which is where its search should run too."""
    device = getattr(classifier, "device", None)
    return device if isinstance(device, torch.device) and device.type == "cuda" else None


def is_accelerated(classifier: Any) -> bool:
    if isinstance(device := getattr(classifier, "device", None), torch.device):
        return device.type != "cpu"
    # Both libraries put a model on a GPU whenever they see one.
    if is_a(classifier, "TensorFlowV2Estimator", "KerasEstimator") and "tensorflow" in sys.modules:
        return bool(sys.modules["tensorflow"].config.list_logical_devices("GPU"))
    return is_a(classifier, "JaxEstimator") and sys.modules["jax"].default_backend() != "cpu"


def is_a(classifier: Any, *class_names: str) -> bool:
    return any(kind.__name__ in class_names for kind in type(classifier).__mro__)
