"""FID beside its controls. Without them, any smooth noise passes for being on the manifold."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .features import Features, FIDScore
from .frechet import Moments


@dataclass(frozen=True)
class FIDReport:
    """Each score is against the originals.

    Attributes:
        adversarials: The FID itself.
        other_images: Of other clean images: what sampling alone scores. None with under four originals.
        white_noise: Of the originals plus white noise of each perturbation's L2 norm.
        shuffled: Of the originals plus one another's perturbations. If this is as low as the FID itself,
            the perturbations are merely smooth, and owe nothing to their own images.
    """

    adversarials: FIDScore
    other_images: FIDScore | None
    white_noise: FIDScore
    shuffled: FIDScore


class Baseline:
    """The originals' moments, whole and in halves. Images come one by one, as (C, H, W) in 0..1."""

    def __init__(self, features: Features, originals: Iterable[Tensor]) -> None:
        self._features = features
        self._whole, self._halves = Moments(), (Moments(), Moments())
        # At random, since sets are often in runs or cycles of classes.
        coin = torch.Generator().manual_seed(0)
        half = 0
        for row, vector in enumerate(features.vectors(originals)):
            half = 1 - half if row % 2 else int(torch.randint(2, (), generator=coin))
            self._whole.add(vector[None])
            self._halves[half].add(vector[None])

    def score(self, images: Iterable[Tensor]) -> FIDScore:
        moments = Moments()
        for vector in self._features.vectors(images):
            moments.add(vector[None])
        return self._features.score(self._whole, moments)

    def report(
        self, pairs: Iterable[tuple[Tensor, Tensor]], others: Iterable[Tensor] | None = None, seed: int = 0
    ) -> FIDReport:
        """From pairs of (original, adversarial), in one pass."""
        sets = Moments(), Moments(), Moments()
        for row, vector in enumerate(self._features.vectors(_with_controls(pairs, seed))):
            sets[row % 3].add(vector[None])
        adversarials, white_noise, shuffled = (self._features.score(self._whole, moments) for moments in sets)
        if others is not None:
            return FIDReport(adversarials, self.score(others), white_noise, shuffled)
        halves = self._features.score(*self._halves) if self._whole.count >= 4 else None
        return FIDReport(adversarials, halves, white_noise, shuffled)


def _with_controls(pairs: Iterable[tuple[Tensor, Tensor]], seed: int) -> Iterator[Tensor]:
    """In threes: an adversarial, its white-noise control, and its perturbation on the next original."""
    generator = torch.Generator().manual_seed(seed)
    first = perturbation = None
    for original, adversarial in pairs:
        if perturbation is None:
            first = original
        else:
            yield (original + perturbation).clamp(0, 1)
        yield adversarial
        perturbation = adversarial - original
        noise = torch.randn(original.shape, generator=generator).to(original)
        yield (original + noise * (perturbation.norm() / noise.norm())).clamp(0, 1)
    if first is not None and perturbation is not None:
        yield (first + perturbation).clamp(0, 1)
