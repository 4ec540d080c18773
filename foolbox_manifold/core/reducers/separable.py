"""Reducers whose latent is a small grid, expanded along rows and along columns."""

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from ..checks import check_count
from .base import Reducer, Subspace, image_shape


@dataclass(frozen=True)
class Separable(Reducer):
    size: int

    def __post_init__(self) -> None:
        check_count(f"the size of {type(self).__name__}", self.size)

    @abstractmethod
    def basis(self, count: int, length: int) -> Tensor:
        """`count` rows that span the latent's part of an axis of `length` pixels."""

    def check(self, shape: tuple[int, ...]) -> None:
        _, height, width = image_shape(self, shape)
        if self.size > min(height, width):
            raise ValueError(
                f"{self!r} is larger than the {height}x{width} image; use a size of at most {min(height, width)}"
            )

    def bind(self, image: Tensor) -> Subspace:
        channels, *sides = image.shape
        rows, columns = (self.basis(round(self.size * side / min(sides)), side).to(image) for side in sides)
        return Subspace(
            (channels, len(rows), len(columns)),
            lift=lambda latents: rows.T @ (latents @ columns),
            project=lambda directions: torch.linalg.pinv(rows).T @ directions @ torch.linalg.pinv(columns),
        )
