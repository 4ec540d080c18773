"""A public model's gradients as a reducer."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from ..arrays import Bounds
from ..norms import root_mean_square, unit_rows
from .base import Reducer, Subspace

SPANNING_GRADIENTS = 16
SPANNING_NOISE = 0.03
JITTER = 0.5  # noise round the current point, as a share of its offset


class Surrogate(Reducer):
    """Directions that fool a model whose gradients are public, and so tend to fool a related victim.
    By name: "surrogate:resnet50.a1_in1k", for a timm model.

    It changes the threat model, so report its figures apart. The surrogate's calls are not queries.

    Args:
        model: A differentiable torch model in eval mode, from (N, C, H, W) images to logits. Its classes need
            not be the victim's. Never pass the victim itself.
        bounds: The range of values that the model expects.
    """

    def __init__(self, model: Callable[[Tensor], Tensor], bounds: Bounds = (0, 1)) -> None:
        if not callable(model) or getattr(model, "training", False):
            raise ValueError("Surrogate needs a torch model in eval mode; call model.eval() first")
        self.model, self.bounds = model, bounds

    def __repr__(self) -> str:
        return f"Surrogate({type(self.model).__name__})"

    @classmethod
    def from_timm(cls, name: str) -> "Surrogate":
        """A pretrained timm model, with its own normalisation."""
        from ..timm_models import load_timm

        return cls(load_timm(name).model)

    def check(self, shape: tuple[int, ...]) -> None:
        parameter = next(self.model.parameters(), None) if isinstance(self.model, torch.nn.Module) else None
        probe = torch.zeros((1, *shape) if len(shape) == 2 else shape, device=getattr(parameter, "device", None))
        try:
            self._gradient(probe, 0, None)
        except (RuntimeError, AssertionError, IndexError) as error:
            raise ValueError(f"{self!r} gives no gradient for inputs shaped {shape}: {error}") from error

    def bind(self, image: Tensor) -> Subspace:
        @cache
        def source() -> int:
            return self._label(image)

        @cache
        def basis() -> Tensor:
            generator = torch.Generator(image.device).manual_seed(0)
            noise = torch.randn(SPANNING_GRADIENTS, *image.shape, generator=generator, device=image.device)
            gradients = [self._gradient(image + SPANNING_NOISE * shift, source(), None) for shift in noise]
            return unit_rows(torch.stack(gradients).flatten(1))

        @cache
        def target(start: Tensor) -> int | None:
            label = self._label(image + start.view_as(image))
            return None if label == source() else label

        def guide(offset: Tensor, start: Tensor | None, generator: torch.Generator) -> Tensor:
            noise = torch.randn(image.shape, generator=generator, device=image.device)
            point = image + offset.view_as(image) + JITTER * root_mean_square(offset) * noise
            return self._gradient(point, source(), None if start is None else target(start)).flatten()

        return Subspace(
            (SPANNING_GRADIENTS,),
            lift=lambda latents: (latents @ basis()).view(-1, *image.shape),
            guide=guide,
        )

    def _logits(self, image: Tensor) -> Tensor:
        lower, upper = self.bounds
        return self.model(lower + (upper - lower) * image[None])[0]

    def _label(self, image: Tensor) -> int:
        with torch.no_grad():
            return int(self._logits(image).argmax())

    def _gradient(self, image: Tensor, source: int, target: int | None) -> Tensor:
        """Of the log odds for the target, or against the source. Unlike a probability, they never saturate."""
        with torch.inference_mode(False), torch.enable_grad():
            point = image.clamp(0, 1).clone().requires_grad_()
            logits = self._logits(point)
            label = source if target is None else target
            odds = logits[label] - torch.cat([logits[:label], logits[label + 1 :]]).logsumexp(0)
            (gradient,) = torch.autograd.grad(-odds if target is None else odds, point)
        return gradient
