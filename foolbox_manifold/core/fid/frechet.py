"""The Fréchet distance between the Gaussians that fit two sets of features."""

import torch
from torch import Tensor


class Moments:
    """The mean and covariance of features that arrive in batches, in memory that does not grow with them.

    The covariance is held as a factor F, with FᵀF the centred sum of squares. It is never formed, so no
    precision is lost to squaring, and a few samples need only a few rows.
    """

    def __init__(self) -> None:
        self.count = 0
        self.mean = torch.zeros((), dtype=torch.float64)
        self._rows: list[Tensor] = []

    def add(self, features: Tensor) -> Moments:
        features = features.detach().cpu().double()
        if not features.isfinite().all():
            raise ValueError("the features hold NaN or infinity")
        count, dims = features.shape
        mean, total = features.mean(0), self.count + count
        if count > 1:
            self._rows.append(features - mean)
        if self.count:
            self._rows.append(((mean - self.mean) * (self.count * count / total) ** 0.5)[None])
        self.mean, self.count = self.mean + (mean - self.mean) * (count / total), total
        if sum(map(len, self._rows)) > 3 * dims:
            self._rows = [self._factor()]
        return self

    def distance_to(self, other: Moments) -> float:
        for moments in (self, other):
            if moments.count < 2:
                raise ValueError(f"FID needs at least two images in each set, and got {moments.count}")
        a, b = (moments._factor() / (moments.count - 1) ** 0.5 for moments in (self, other))
        # The trace of the matrix square root is the sum of these singular values.
        cross = torch.linalg.svdvals(a @ b.T).sum()
        distance = (self.mean - other.mean).square().sum() + a.square().sum() + b.square().sum() - 2 * cross
        return max(float(distance), 0.0)

    def _factor(self) -> Tensor:
        rows = torch.cat(self._rows)
        return rows if len(rows) <= rows.shape[1] else torch.linalg.qr(rows, mode="r").R
