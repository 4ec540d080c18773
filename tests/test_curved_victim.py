"""ManifoldAttack on a small ReLU network, where its parts matter. On a linear model few of them do."""

from dataclasses import replace

import foolbox
import numpy as np
import pytest
import torch
from torch.nn import Buffer, functional

import foolbox_manifold as fm
from foolbox_manifold.core.algorithms import Manifold

SIDE, FILTERS, CLASSES, IMAGES = 32, 12, 6, 12


class TextureNetwork(torch.nn.Module):
    """Classifies by the strength of fine detail in each of 4 × 4 regions, of which a few count for most."""

    def __init__(self):
        super().__init__()
        generator = torch.Generator().manual_seed(0)
        filters = torch.randn(FILTERS, 1, 3, 3, generator=generator, dtype=torch.float64)
        self.filters = Buffer(filters - filters.mean((2, 3), keepdim=True))
        regions = torch.randn(4, 4, generator=generator).exp()
        self.weights = Buffer((torch.randn(CLASSES, FILTERS, 4, 4, generator=generator) * regions).flatten(1).double())
        blobs = torch.rand(IMAGES, 3, 8, 8, generator=generator)
        grain = torch.randn(IMAGES, 1, SIDE, SIDE, generator=generator)
        self.images = Buffer(0.25 + 0.5 * functional.interpolate(blobs, SIDE, mode="bilinear") + 0.02 * grain)
        self.bias = Buffer(self.features(self.images).mean(0))
        self.eval()

    def features(self, images):
        responses = functional.conv2d(images.double().mean(1, keepdim=True), self.filters)
        return functional.adaptive_avg_pool2d(responses.relu(), 4).flatten(1)

    def forward(self, images):
        return (self.features(images) - self.bias) @ self.weights.T


def distortion(case, device="cpu", **switches):
    class Attack(fm.ManifoldAttack):
        def _algorithm(self):
            return replace(Manifold(), **switches)

    norm, queries, targeted = case
    network = TextureNetwork().to(device)
    images, labels = network.images, network(network.images).argmax(1)
    criterion, starts = labels, None
    if targeted:
        others = (labels[:, None] != labels).byte().argmax(1)
        criterion, starts = foolbox.TargetedMisclassification(labels[others]), images[others]
    attack = Attack(constraint=norm, max_queries=queries, seed=0, verbose=False)
    result = attack.search(foolbox.PyTorchModel(network, (0, 1), device), images, criterion, starting_points=starts)
    return np.exp(np.log(result.distances).mean())


EARLY, LATER, TARGETED = ("linf", 150, False), ("linf", 400, False), ("l2", 200, True)
BOUNDS = {EARLY: 0.006, LATER: 0.0035, TARGETED: 0.7}


@pytest.mark.parametrize("case", BOUNDS)
def test_the_whole_attack_is_within_its_bound(case):
    assert distortion(case) < BOUNDS[case]


@pytest.mark.parametrize(
    ("part", "case"), [("patterns", EARLY), ("details", LATER), ("learning", LATER), ("learning", TARGETED)]
)
def test_the_bound_is_missed_without_a_part(part, case):
    assert distortion(case, **{part: False}) > BOUNDS[case]
