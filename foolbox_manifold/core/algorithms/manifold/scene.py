"""What an image's probes are shaped by at the current point. It is kept until the point has moved on."""

from functools import cached_property

import torch
from torch import Tensor

from ...norms import Norm
from .canvas import Canvas
from .estimate import Estimate
from .textures import textures_of

STALE_TURN = 0.25  # squared radians
SALIENCY_POWER = 0.8
# The offset's local energy: its blur as a share of the side, and a floor as a share of its mean.
ENERGY_BLUR, LEAST_ENERGY = 0.025, 0.05


class Scene:
    def __init__(self, canvas: Canvas, estimate: Estimate, focused: bool) -> None:
        self.canvas, self._estimate, self._focused = canvas, estimate, focused
        self._turned = 0.0

    def turn(self, squared_angle: float) -> None:
        self._turned += squared_angle
        if self._turned > STALE_TURN:
            self._turned = 0.0
            for name in ("energy", "focus", "textures"):
                vars(self).pop(name, None)

    @cached_property
    def energy(self) -> Tensor:
        """(1, H, W): the offset's, as a multiple of its mean."""
        canvas, estimate = self.canvas, self._estimate
        squares = estimate.offset.view_as(canvas.image).square().sum(0, keepdim=True)
        blurred = canvas.local_mean(squares, ENERGY_BLUR * canvas.side)
        return blurred.mul_(canvas.side**2 / estimate.squared_offset).add_(LEAST_ENERGY)

    @cached_property
    def focus(self) -> Tensor:
        """(1, H, W): the slope to expect. Under L2 the offset gathers where the victim is sensitive."""
        canvas = self.canvas
        # A targeted run begins at another image, of which neither the offset nor the original's saliency tells.
        if canvas.problem.targeted or not self._focused:
            return torch.ones_like(canvas.saliency)
        return self.energy.sqrt() if canvas.problem.norm is Norm.L2 else canvas.saliency**SALIENCY_POWER

    @cached_property
    def textures(self) -> Tensor:
        """(N, C, H, W): those of the current point, within the focus."""
        point = self.canvas.image + self._estimate.offset.view_as(self.canvas.image)
        return textures_of(self.canvas, point.clamp_(0, 1)).mul_(self.focus)
