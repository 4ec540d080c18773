"""The paper's BiLN reducer."""

import torch
from torch import Tensor

from .separable import Separable


class Bilinear(Separable):
    """Channel-wise bilinear upsampling of a coarse grid. By name: "bilinear:16".

    Args:
        size: The grid's shorter side. The other keeps the image's aspect ratio.
    """

    def basis(self, count: int, length: int) -> Tensor:
        return torch.nn.functional.interpolate(torch.eye(count)[None], length, mode="linear")[0]
