"""A public model's gradients as a reducer."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from ..arrays import Bounds
from ..devices import Device, best_device
from ..norms import root_mean_square, unit_rows
from ..outputs import scores_in
from .base import Reducer, Subspace

SPANNING_GRADIENTS = 16
SPANNING_NOISE = 0.03
VIEWS = 3  # gradients averaged for one direction
ZOOM = 0.12
LEAST_ZOOMED_SIDE = 64
JITTER = 1.0  # noise round the current point, as a share of its offset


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
    def from_timm(cls, name: str, device: Device = None) -> Surrogate:
        """A pretrained timm model, with its own normalisation. It runs on the best device, or on `device`."""
        from ..timm_models import load_timm

        return cls(load_timm(name).model.to(best_device(device)))

    def check(self, shape: tuple[int, ...]) -> None:
        probe = torch.zeros((1, *shape) if len(shape) == 2 else shape)
        try:
            self._gradients(probe[None], 0, None, torch.Generator())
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
            views = (image + SPANNING_NOISE * noise).split(VIEWS)
            return unit_rows(torch.cat([self._gradients(part, source(), None, generator) for part in views]))

        @cache
        def target(start: Tensor) -> int | None:
            label = self._label(image + start.view_as(image))
            return None if label == source() else label

        def guide(offset: Tensor, start: Tensor | None, generator: torch.Generator) -> Tensor:
            point, goal = image + offset.view_as(image), None if start is None else target(start)
            noise = torch.randn(VIEWS, *image.shape, generator=generator, device=image.device)
            views = point + JITTER * root_mean_square(offset) * noise
            return unit_rows(self._gradients(views, source(), goal, generator)).sum(0)

        return Subspace(
            (SPANNING_GRADIENTS,),
            lift=lambda latents: (latents @ basis()).view(-1, *image.shape),
            guide=guide,
        )

    def _logits(self, images: Tensor) -> Tensor:
        lower, upper = self.bounds
        weights = next(self.model.parameters(), images) if isinstance(self.model, torch.nn.Module) else images
        logits: Tensor = scores_in(self.model((lower + (upper - lower) * images).to(weights)))
        return logits

    def _label(self, image: Tensor) -> int:
        with torch.no_grad():
            return int(self._logits(image[None]).argmax())

    def _gradients(self, images: Tensor, source: int, target: int | None, generator: torch.Generator) -> Tensor:
        """Flat rows, of the log odds for the target or against the source. Unlike a probability's, they
        never vanish."""
        with torch.inference_mode(False), torch.enable_grad():
            points = images.clamp(0, 1).clone().requires_grad_()
            logits = self._logits(_zoomed(points, generator))
            label = source if target is None else target
            odds = logits[:, label] - torch.cat([logits[:, :label], logits[:, label + 1 :]], 1).logsumexp(1)
            (gradients,) = torch.autograd.grad(-odds.sum() if target is None else odds.sum(), points)
        return gradients.flatten(1)


def _zoomed(images: Tensor, generator: torch.Generator) -> Tensor:
    """What survives a random zoom and shift is shared between models. Small images would only blur."""
    if images.ndim < 4 or min(images.shape[2:]) < LEAST_ZOOMED_SIDE:
        return images
    zoom, *shift = (2 * torch.rand(3, len(images), generator=generator, device=images.device) - 1) * ZOOM
    scaling = (1 + zoom)[:, None, None] * torch.eye(2, device=images.device)
    affine = torch.cat([scaling, torch.stack(shift, 1)[..., None] / 2], 2)
    grid = functional.affine_grid(affine, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
