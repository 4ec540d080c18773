import numpy as np
import pytest
import torch

import foolbox_manifold as fm

from .models import Linear, search


def smooth_images(count, channels, height, width):
    coarse = torch.rand(count, channels, 3, 3, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(coarse, (height, width), mode="bilinear")


def make(kind, shape):
    images = smooth_images(40, *shape)
    if kind == "pca":
        return fm.PCA.fit(images, 8)
    return fm.Autoencoder.fit(images, steps=20, verbose=False) if kind == "autoencoder" else kind


@pytest.mark.parametrize("kind", ["bilinear:4", "dct:4", "pca", "autoencoder"])
@pytest.mark.parametrize(
    ("shape", "planes"), [((3, 10, 14), (3, 10, 14)), ((10, 14, 3), (3, 10, 14)), ((9, 9), (1, 9, 9))]
)
def test_every_attack_takes_every_reducer_and_layout(name, kind, shape, planes):
    model = Linear(shape)
    x, y = model.data(2)
    result = search("foolbox", name, model, x, y, reducer=make(kind, planes), max_queries=200)
    assert result.adversarials.shape == x.shape
    assert (model.labels(result.adversarials) != y).all()


@pytest.mark.parametrize("name", ["hsja", "sign-opt"])
@pytest.mark.parametrize("kind", ["bilinear:3", "dct:3", "pca"])
def test_reaches_the_optimum_within_the_subspace(name, kind):
    model = Linear((3, 12, 12), classes=2)
    x, y = model.data()
    x = 0.5 + (x - 0.5) / 5
    (reducer,) = fm.HopSkipJumpAttack(reducer=make(kind, model.shape)).plan().reducers
    subspace = reducer.bind(torch.tensor(x[0]))
    latents = torch.eye(int(np.prod(subspace.shape))).view(-1, *subspace.shape)
    basis = torch.linalg.qr(subspace.lift(latents).flatten(1).T).Q.numpy()
    normal = model.weights[0] - model.weights[1]
    optimum = model.optimum(x, "l2") * np.linalg.norm(normal) / np.linalg.norm(normal @ basis)
    result = search("foolbox", name, model, x, y, reducer=reducer, max_queries=2000)
    assert (result.distances > 0.99 * optimum).all()
    assert (result.distances < 1.3 * optimum).all()


def test_bilinear_is_torchs_upsampling_and_keeps_the_aspect_ratio():
    subspace = fm.Bilinear(4).bind(torch.zeros(3, 8, 16))
    latents = torch.randn(2, *subspace.shape)
    assert subspace.shape == (3, 4, 8)
    expected = torch.nn.functional.interpolate(latents, (8, 16), mode="bilinear")
    torch.testing.assert_close(subspace.lift(latents), expected)
    torch.testing.assert_close(subspace.project(expected), latents)


def test_layouts_give_the_same_attack():
    first, last = Linear((3, 8, 10)), Linear((8, 10, 3))
    last.weights = first.weights.reshape(4, 3, 8, 10).transpose(0, 2, 3, 1).reshape(4, -1)
    x, y = first.data()
    a = search("foolbox", "hsja", first, x, y, reducer="dct:3")
    b = search("art", "hsja", last, x.transpose(0, 2, 3, 1), y, reducer="dct:3")
    np.testing.assert_array_equal(a.adversarials.transpose(0, 2, 3, 1), b.adversarials)


def test_a_subspace_with_no_start_widens_to_pixels(name):
    model = Linear(classes=2)
    model.weights -= model.weights.reshape(2, 3, 64).mean(2).repeat(64, 1)
    x, y = model.data(2)

    class Nowhere(fm.Reducer):
        def bind(self, image):
            return fm.Subspace((1,), lambda latents: image.new_zeros(len(latents), *image.shape))

    assert search("foolbox", name, model, x, y, reducer=Nowhere()).success.all()


def test_the_autoencoder_learns_and_shows_progress(capsys):
    images = smooth_images(64, 3, 16, 16)
    network = fm.Autoencoder.fit((images * 255).byte().permute(0, 2, 3, 1).numpy(), steps=250).network
    assert (network.decode(network.encode(images)) - images).square().mean() < 0.2 * images.var()
    assert network.encode(images).shape[1:] == (3, 4, 4)
    assert "250/250" in capsys.readouterr().err


@pytest.mark.parametrize("blend", [False, True])
def test_only_the_blend_carries_the_reconstruction_error(blend):
    images = smooth_images(4, 1, 150, 130)
    subspace = fm.Autoencoder.fit(images, steps=1, batch_size=2, blend=blend, verbose=False).bind(images[0])
    assert subspace.shape == (1, 32, 32)
    assert bool(subspace.lift(torch.zeros(1, *subspace.shape)).abs().max() > 1e-3) == blend


@pytest.mark.parametrize("kind", ["pca", "autoencoder"])
def test_a_saved_reducer_loads_by_name(kind, model, tmp_path):
    x, y = model.data(2)
    reducer = make(kind, model.shape)
    reducer.save(path := tmp_path / "my reducer.safetensors")
    direct, named = (search("art", "hsja", model, x, y, reducer=given) for given in (reducer, f"{kind}:{path}"))
    np.testing.assert_array_equal(direct.adversarials, named.adversarials)


def test_pca_finds_the_directions_of_variance_in_a_table():
    rows = torch.randn(500, 6, generator=torch.Generator().manual_seed(0)) * torch.tensor([1, 9, 1, 4, 1, 1])
    assert fm.PCA.fit(rows, 2).components.abs().argmax(1).tolist() == [1, 3]


def test_a_surrogate_is_a_plain_subspace_for_the_other_attacks(model):
    x, y = model.data()
    result = search("foolbox", "hsja", model, x, y, reducer=fm.Surrogate(model.module()))
    assert np.median(result.distances / model.optimum(x, "l2")) < 1.2
