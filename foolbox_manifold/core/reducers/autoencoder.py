"""The paper's autoencoder reducer, on AutoZOOM's network."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..arrays import Bounds, channels_first, to_torch, unit_images
from ..checks import check_count
from ..progress import progress_bar
from ..storage import PathLike, load_tensors, save_tensors
from .base import Reducer, Subspace, image_shape

WIDTH = 16
SHRINK = 4  # two stages of 2x2 pooling
LARGEST_SIDE = 128


class Network(nn.Module):
    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        self.shape = channels, height, width
        self._inner = [min(math.ceil(side / SHRINK) * SHRINK, LARGEST_SIDE) for side in (height, width)]
        activation = nn.Tanh() if max(height, width) > LARGEST_SIDE else nn.ReLU()

        def stack(rescale: nn.Module) -> nn.Sequential:
            return nn.Sequential(
                *(nn.Conv2d(channels, WIDTH, 3, padding=1), activation, rescale),
                *(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), activation, rescale),
                nn.Conv2d(WIDTH, channels, 3, padding=1),
            )

        self.encoder, self.decoder = stack(nn.MaxPool2d(2)), stack(nn.Upsample(scale_factor=2))

    def encode(self, images: Tensor) -> Tensor:
        codes: Tensor = self.encoder(_resized(images - 0.5, self._inner))
        return codes

    def decode(self, codes: Tensor) -> Tensor:
        return _resized(self.decoder(codes), list(self.shape[1:])).contiguous() + 0.5


def _resized(images: Tensor, sides: list[int]) -> Tensor:
    if list(images.shape[2:]) == sides:
        return images
    return functional.interpolate(images, sides, mode="bilinear")


class Autoencoder(Reducer):
    """Directions that a convolutional autoencoder decodes. Make one with `fit` or `load`.
    By name: "autoencoder:PATH".

    Args:
        network: The trained network.
        blend: If True, a direction leads from x to D(E(x) + θ), as in the paper, so it includes the
            reconstruction error. If False, it leads from D(E(x)), which cancels that error.
    """

    def __init__(self, network: Network, *, blend: bool = False) -> None:
        self.network = network.requires_grad_(False).to(memory_format=torch.channels_last)
        self.blend = blend

    def __repr__(self) -> str:
        return f"Autoencoder({self.network.shape}, blend={self.blend})"

    @classmethod
    def fit(
        cls,
        images: Any,
        *,
        bounds: Bounds | None = None,
        steps: int = 1500,
        batch_size: int = 32,
        blend: bool = False,
        seed: int = 0,
        verbose: bool = True,
    ) -> Autoencoder:
        """Train on the reconstruction error of images that are not attacked.

        Args:
            images: A batch in either layout. Training runs on its device.
            bounds: The range of the values. By default 0..255 for uint8, and else 0..1.
            steps: How many Adam steps to take.
            batch_size: Images in each step.
            blend: As in the constructor.
            seed: Fixes the initial weights and the batches.
            verbose: Whether to show a progress bar.
        """
        check_count("steps", steps)
        check_count("batch_size", batch_size)
        data = to_torch(images)
        check_count("the number of images", len(data))
        for batch in data.split(batch_size):
            unit_images(batch, bounds)
        with (
            torch.random.fork_rng(devices=[]),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(data.device.type, enabled=False),
        ):
            torch.default_generator.manual_seed(seed)
            network = Network(*channels_first(data).shape[1:]).to(data.device)
            optimizer = torch.optim.Adam(network.parameters())
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps + 1)
            for _ in progress_bar("Autoencoder", verbose, iterable=range(steps), unit="step"):
                batch = unit_images(data[torch.randint(len(data), (batch_size,))], bounds)
                batch = batch.contiguous(memory_format=torch.channels_last)
                optimizer.zero_grad()
                functional.mse_loss(network.decode(network.encode(batch)), batch).backward()
                optimizer.step()
                schedule.step()
            optimizer.zero_grad()
        return cls(network, blend=blend)

    def save(self, path: PathLike) -> None:
        """Write one safetensors file."""
        save_tensors(path, "autoencoder", self.network.state_dict(), shape=self.network.shape, blend=self.blend)

    @classmethod
    def load(cls, path: PathLike) -> Autoencoder:
        """Read what `save` wrote."""
        weights, fields = load_tensors(str(path), "autoencoder")
        with torch.device("meta"):
            network = Network(*fields["shape"])
        network.load_state_dict(weights, assign=True)
        return cls(network, blend=fields["blend"])

    def check(self, shape: tuple[int, ...]) -> None:
        if image_shape(self, shape) != self.network.shape:
            raise ValueError(f"{self!r} does not fit inputs shaped {shape}; fit it on images like these")

    def bind(self, image: Tensor) -> Subspace:
        network = self.network
        if next(network.parameters()).device != image.device:
            network = copy.deepcopy(network).to(image.device)
        code = network.encode(image[None])
        origin = image if self.blend else network.decode(code)
        spread = max(float(code.std(correction=0)), 1e-2)
        return Subspace(
            tuple(code.shape[1:]),
            lift=lambda latents: network.decode(code + spread * latents).sub_(origin),
            project=lambda directions: (network.encode(image + directions) - code) / spread,
        )
