"""The principal components of the user's images."""

from typing import Any

import torch
from torch import Tensor

from ..arrays import channels_first, to_torch
from ..checks import check_count
from ..norms import unit_rows
from ..storage import PathLike, load_tensors, save_tensors
from .base import Reducer, Subspace


class PCA(Reducer):
    """The directions in which a set of images varies most. By name: "pca:PATH".

    Args:
        components: Orthonormal directions, shaped (k, C, H, W), or (k, features) for rows of a table.
    """

    def __init__(self, components: Tensor) -> None:
        self.components = components

    def __repr__(self) -> str:
        return f"PCA({len(self.components)} components of {tuple(self.components.shape[1:])})"

    @classmethod
    def fit(cls, images: Any, components: int = 100) -> PCA:
        """Fit on images that are not attacked, in any bounds and layout, or on the rows of a table."""
        check_count("components", components)
        data = to_torch(images)
        data = data if data.ndim == 2 else channels_first(data)
        rows = data.flatten(1).float()
        if not rows.isfinite().all():
            raise ValueError("the images hold NaN or infinity; replace those values")
        if components > (most := min(len(rows) - 1, rows.shape[1])):
            raise ValueError(f"these images give at most {most} components, not {components}; ask for fewer")
        rows = rows - rows.mean(0)
        # The smaller Gram matrix has the same spectrum.
        few = len(rows) < rows.shape[1]
        with torch.autocast(rows.device.type, enabled=False):
            top = torch.linalg.eigh(rows @ rows.T if few else rows.T @ rows).eigenvectors[:, -components:].flip(1).T
            return cls(unit_rows(top @ rows if few else top).reshape(-1, *data.shape[1:]))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file."""
        save_tensors(path, "PCA", {"components": self.components})

    @classmethod
    def load(cls, path: PathLike) -> PCA:
        """Read what `save` wrote."""
        return cls(load_tensors(str(path), "PCA")[0]["components"])

    def check(self, shape: tuple[int, ...]) -> None:
        if self.components.shape[1:] not in (shape, (1, *shape)):
            raise ValueError(f"{self!r} does not fit inputs shaped {shape}; fit it on inputs like these")

    def bind(self, image: Tensor) -> Subspace:
        basis = self.components.flatten(1).to(image)
        return Subspace(
            (len(basis),),
            lift=lambda latents: (latents @ basis).view(-1, *image.shape),
            project=lambda directions: directions.flatten(1) @ basis.T,
        )
