"""Images to features, and features to a score."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import batched
from typing import Any

import torch
from torch import Tensor

from ..arrays import to_torch
from ..checks import check_count
from ..devices import best_device
from ..storage import PathLike
from .frechet import Moments
from .inception import load_inception

type FeatureFunction = Callable[[Tensor], Any]


class FIDScore(float):
    """A FID value that carries what is needed to compare it: `dims`, `weights` and both `samples` counts."""

    dims: int
    weights: str
    samples: tuple[int, int]

    def __repr__(self) -> str:
        a, b = self.samples
        return f"FID-{self.dims} {float(self):.4g} ({self.weights} weights, {a} and {b} images)"


class Features:
    """The network that images are compared in. `FID` documents the arguments."""

    def __init__(
        self,
        dims: int | FeatureFunction = 64,
        weights: PathLike = "pytorch-fid",
        batch_size: int | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        check_count("batch_size", batch_size, optional=True)
        self._network: FeatureFunction
        if callable(dims):
            self._network, self._device, self.weights = dims, device, "custom"
        else:
            self._device = best_device(device)
            self.weights = os.fspath(weights)
            self._network = load_inception(dims, self.weights, self._device)
        self._batch_size = batch_size or (4 if torch.device(self._device or "cpu").type == "cpu" else 64)

    def maps(self, images: Iterable[Tensor]) -> Iterator[Tensor]:
        """From single (C, H, W) images in 0..1, batches shaped (n, D, positions)."""
        for batch in batched(images, self._batch_size, strict=False):
            with torch.no_grad():
                maps = to_torch(self._network(torch.stack(batch).to(self._device or batch[0].device)))
            yield maps.reshape(len(batch), maps.shape[1], -1)

    def vectors(self, images: Iterable[Tensor]) -> Iterator[Tensor]:
        for maps in self.maps(images):
            yield from maps.mean(2).cpu()

    def score(self, a: Moments, b: Moments) -> FIDScore:
        score = FIDScore(a.distance_to(b))
        score.dims, score.weights, score.samples = len(a.mean), self.weights, (a.count, b.count)
        return score
