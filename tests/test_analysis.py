"""Each measurement against a closed form."""

import math

import foolbox
import numpy as np
import pytest
import torch
from scipy import integrate, stats

import foolbox_manifold as fm
from foolbox_manifold import analysis

from .models import Linear


def plane(normal, margin=1.0):
    """Class 1 where normal · x exceeds the margin."""
    layer = torch.nn.Linear(len(normal), 2)
    layer.load_state_dict({"weight": torch.stack([0 * normal, normal]), "bias": torch.tensor([0, -margin])})
    return layer.eval()


def unit(size, seed=0):
    return torch.nn.functional.normalize(torch.randn(size, generator=torch.Generator().manual_seed(seed)), dim=0)


@pytest.mark.parametrize("dimension", [1, 30, 1000])
def test_mutual_information_matches_quadrature(dimension):
    sigma = 0.5 * dimension**0.25
    right = stats.norm.cdf(1 / sigma)

    def entropy_left(x):
        near, far = stats.norm.pdf(x, [1, -1], sigma)
        return (near + far) * stats.entropy([near, far])

    expected = 2 * (stats.entropy([right, 1 - right]) - integrate.quad(entropy_left, 0, 1 + 9 * sigma)[0])
    assert analysis.mutual_information(dimension) == pytest.approx(expected, rel=1e-3, abs=2e-6)


def test_sample_count():
    assert analysis.sample_count(16, 0.125, 15) == 1
    assert analysis.sample_count(1024, 0.25, 10) == 20
    with pytest.raises(ValueError, match=r"0 to 0\.25"):
        analysis.sample_count(16, 0.5, 1)


@pytest.mark.parametrize("shape", [(3, 8, 8), (8, 8, 3)])
@pytest.mark.parametrize(("attack", "probes"), [(fm.HopSkipJumpAttack(seed=0), 100), (fm.SignOPTAttack(seed=0), 200)])
def test_gradient_deviation_is_that_of_one_bit_measurements(attack, probes, shape):
    model = Linear(shape, classes=2)
    x, y = model.data(16)
    y[0] = 1 - y[0]
    deviation = analysis.gradient_deviation(model.module(), x, y, attack)
    assert np.isnan(deviation.cosine[0])
    assert np.nanmean(deviation.cosine) == pytest.approx((1 + 191 * math.pi / 2 / probes) ** -0.5, abs=0.05)
    np.testing.assert_allclose(deviation.l2, np.sqrt(2 - 2 * deviation.cosine), rtol=1e-4)
    np.testing.assert_allclose(deviation.cosine, deviation.cosine_at_boundary, rtol=1e-4)


@pytest.mark.parametrize("fixed", [False, True])
def test_smoothing_a_plane_gives_the_normal_distribution(fixed):
    smoothed = analysis.Smoothed(plane(unit(5)), sigma=0.5, samples=2000, fixed_noise=fixed, seed=0)
    x = torch.outer(torch.tensor([0.5, 1.0, 1.25]), unit(5))
    np.testing.assert_allclose(smoothed(x)[:, 1], stats.norm.cdf([-1, 0, 0.5]), atol=0.04)
    assert torch.equal(smoothed(x), smoothed(x)) == fixed


@pytest.mark.parametrize(
    ("alpha", "size", "count"), [(1, 9, 1), (0.5, 9, 4), (0.3, 50, 11), (0.1, 500, 100), (0.1, 7, 7)]
)
def test_gaas(alpha, size, count):
    gradient = unit(size).numpy()
    rows = analysis.gaas(3 * gradient, alpha)
    assert rows.shape == (count, size)
    np.testing.assert_allclose(rows @ rows.T, np.eye(count), atol=1e-5)
    assert (rows @ gradient >= alpha - 1e-6).all()


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: foolbox.PyTorchModel(model, (-9, 9))])
def test_a_planes_subspace_has_the_square_of_epsilon_over_distance(wrap):
    normal, x = unit(400), torch.zeros(400)
    found = analysis.adversarial_subspace(wrap(plane(normal)), x, 0, 4.01, other=plane(normal, 0.5), most=16)
    assert (found.dimension, found.transferred) == (16, 16)
    unrelated = analysis.adversarial_subspace(wrap(plane(normal)), x, 0, 4.01, other=plane(unit(400, 1)))
    assert 10 <= unrelated.dimension <= 16
    assert unrelated.transferred == 0
    assert 8 <= analysis.adversarial_subspace(wrap(plane(normal)), x, 0, 4.01, method="saliency").dimension <= 16
    assert analysis.adversarial_subspace(wrap(plane(normal)), x, 0, 4.01, method="second-order", most=4).dimension == 1


def test_second_order_finds_a_quadratics_axes():
    def bowl(x):
        return torch.stack([0 * x[:, 0], (x.square() * torch.tensor([0.01, 1, 0.01, 0.3])).sum(1) + 1e-4 * x[:, 0]], 1)

    rows = analysis.second_order(bowl, torch.zeros(4), 0, 1.0, 2)
    assert rows.abs().argmax(1).tolist() == [1, 3]
    assert rows.abs().amax(1).min() > 0.95


def test_linear_region_stays_within_the_region():
    def network(x):
        return torch.stack([0 * x[:, 0], x[:, 0] + x[:, 1] + 0 * torch.relu(0.1 - x[:, 0])], 1)

    rows = analysis.linear_region(network, torch.zeros(2), 0, 1.0, 2)
    torch.testing.assert_close(rows, torch.tensor([[0.1, 1], [1, -0.1]]) / math.hypot(0.1, 1))
    with pytest.raises(ValueError, match="past the limit"):
        analysis.linear_region(torch.relu, torch.zeros(3000), 0, 1.0, 2)


def test_distances_to_and_between_planes():
    normal, x = unit(20), torch.zeros(2, 20)
    near, far, labels = plane(normal, 0.2), plane(normal, 0.3), torch.zeros(2)
    data = torch.stack([0.01 * normal, normal + unit(20, 1), 9 * normal])
    for directions in (
        analysis.adversarial_directions(near, x, labels),
        analysis.legitimate_directions(x, labels, data, [0, 1, 1]),
        analysis.random_directions(near, x, bounds=(-1, 1)),
    ):
        cosines = (directions @ normal).numpy()
        np.testing.assert_allclose(analysis.minimum_distance(near, x, directions), 0.2 / cosines, rtol=1e-3)
        np.testing.assert_allclose(analysis.inter_boundary_distance(near, far, x, directions), 0.1 / cosines, rtol=1e-2)
    torch.testing.assert_close(analysis.adversarial_directions(plane(normal, 40.0), x, labels)[0], normal)
    assert analysis.minimum_distance(near, x, torch.stack([normal, -normal]))[1] == np.inf


def test_the_class_mean_perturbation_moves_each_class_towards_the_other():
    x, y = np.array([[0.0, 1], [0, -1], [4, 1], [4, -1]]), np.array([3, 3, 8, 8])
    np.testing.assert_allclose(analysis.class_mean_perturbation(x, y, 0.5), [[0.5, 0]] * 2 + [[-0.5, 0]] * 2)


def test_nothing_transfers_across_the_xor_artifact():
    outcome = analysis.xor_transfer()
    assert min(outcome.accuracy.values()) > 0.99
    for (source, tested), share in outcome.fooled.items():
        assert share > 0.99 if source == tested else share < 0.01
