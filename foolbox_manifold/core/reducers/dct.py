"""The low-frequency reducer."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from .separable import Separable


@lru_cache(maxsize=16)
def cosine_basis(length: int) -> Tensor:
    """The orthonormal DCT-II matrix. Row k has k / length of the Nyquist frequency."""
    index = torch.arange(length, dtype=torch.float64)
    basis = torch.cos(math.pi / length * index[:, None] * (index + 0.5)) * math.sqrt(2 / length)
    basis[0] /= math.sqrt(2)
    return basis.float()


class DCT(Separable):
    """The lowest frequencies of each channel. By name: "dct:8".

    Args:
        size: How many frequencies along the image's shorter side. The other keeps the aspect ratio.
    """

    def basis(self, count: int, length: int) -> Tensor:
        return cosine_basis(length)[:count]
