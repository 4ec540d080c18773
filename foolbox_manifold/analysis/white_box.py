"""A torch or Foolbox model, seen through torch tensors."""

from typing import Any

import eagerpy as ep
import torch
from torch import Tensor

from ..core.arrays import Bounds, like, to_torch
from ..core.labels import checked_scores

BATCH = 64


class WhiteBox:
    def __init__(self, model: Any, bounds: Bounds | None = None) -> None:
        self._model = model
        self.bounds: Bounds | None = bounds or getattr(model, "bounds", None)

    def logits(self, inputs: Tensor) -> Tensor:
        with torch.no_grad():
            parts = [checked_scores(self._model(self._native(part)), len(part)) for part in inputs.split(BATCH)]
        return torch.cat(parts).to(inputs.device)

    def labels(self, inputs: Tensor) -> Tensor:
        return self.logits(inputs).argmax(1)

    def clip(self, inputs: Tensor) -> Tensor:
        return inputs.clamp(*self.bounds) if self.bounds else inputs

    def loss_gradient(self, inputs: Tensor, labels: Tensor) -> Tensor:
        """Of each input's cross-entropy."""
        pairs = zip(inputs.split(BATCH), labels.split(BATCH), strict=True)
        return torch.cat([self._loss_gradient(part, classes[:, None].to(part.device)) for part, classes in pairs])

    def _loss_gradient(self, inputs: Tensor, labels: Tensor) -> Tensor:
        # The label's term is the sum of the others. As 1 - p it would round to 0 on a confident model.
        others = self.logits(inputs).softmax(1).scatter(1, labels, 0)
        weights = ep.astensor(self._native(others.scatter(1, labels, -others.sum(1, keepdim=True))))
        with torch.enable_grad():
            _, gradient = ep.value_and_grad(
                lambda x: (ep.astensor(self._model(x.raw)) * weights).sum(), ep.astensor(self._native(inputs))
            )
        return to_torch(gradient).to(inputs.device)

    def _native(self, tensor: Tensor) -> Any:
        dummy = getattr(self._model, "dummy", None)
        return tensor if dummy is None else like(dummy.raw, tensor)
