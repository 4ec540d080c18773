"""What a reducer is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

type Guide = Callable[[Tensor, Tensor | None, torch.Generator], Tensor]


@dataclass(frozen=True)
class Subspace:
    """A reducer bound to one image.

    Attributes:
        shape: The shape of one latent.
        lift: Maps latents (n, *shape), whose values are of order 1, to directions (n, *image.shape).
        project: Maps directions to the latents that come closest. Targeted runs use it for a start.
        guide: For reducers that know which way to go. Given the current offset, the offset of a targeted
            run's start or None, and a random generator, it returns one flat direction.
    """

    shape: tuple[int, ...]
    lift: Callable[[Tensor], Tensor]
    project: Callable[[Tensor], Tensor] | None = None
    guide: Guide | None = None


class Reducer(ABC):
    """The base class of reducers. Images reach them as float32 (C, H, W) in 0..1."""

    def check(self, shape: tuple[int, ...]) -> None:
        """Raise ValueError if inputs of this shape do not suit. It runs before any query."""
        image_shape(self, shape)

    @abstractmethod
    def bind(self, image: Tensor) -> Subspace:
        """The directions to search for this image."""


def image_shape(reducer: Reducer, shape: tuple[int, ...]) -> tuple[int, int, int]:
    if len(shape) not in (2, 3):
        raise ValueError(f"{reducer!r} needs images, but the inputs are shaped {shape}; leave the reducer out")
    return (shape[0] if len(shape) == 3 else 1), shape[-2], shape[-1]


def bind(reducer: Reducer, image: Tensor) -> Subspace:
    """The reducer's subspace, speaking in the flat offsets that algorithms use."""
    image = image[None] if image.ndim == 2 else image
    subspace = reducer.bind(image)
    lift, project = subspace.lift, subspace.project
    return replace(
        subspace,
        lift=lambda latents: lift(latents).flatten(1),
        project=project and (lambda offsets: project(offsets.view(-1, *image.shape))),
    )


def all_pixels(size: int) -> Subspace:
    return Subspace((size,), lift=lambda latents: latents, project=lambda offsets: offsets)
