"""What is particular to ManifoldAttack."""

import math

import numpy as np
import pytest
import torch

import foolbox_manifold as fm

from .models import Linear, search


def shaped_model(shape_weights):
    model = Linear((3, 32, 32), classes=2)
    weights = torch.tensor(model.weights).view(2, 3, 32, 32)
    model.weights = shape_weights(weights).flatten(1).numpy()
    return model


def smooth(weights):
    return torch.nn.functional.interpolate(weights[:, :1, :6, :6], 32, mode="bicubic").expand(-1, 3, -1, -1)


def fine(weights):
    grey = weights[:, :1].expand(-1, 3, -1, -1)
    return grey - torch.nn.functional.avg_pool2d(grey, 3, 1, 1)


def excess(name, model, x, y, **settings):
    result = search("foolbox", name, model, x, y, **{"max_queries": 600, **settings})
    return np.exp(np.log(result.distances / model.optimum(x, "l2")).mean()), result


@pytest.mark.parametrize("weights", [smooth, fine])
def test_a_victim_that_uses_one_band_takes_half_the_queries_of_hsja(weights):
    model = shaped_model(weights)
    x, y = model.data(6)
    assert excess("manifold", model, x, y, max_queries=1000)[0] < excess("hsja", model, x, y, max_queries=2000)[0]


@pytest.mark.parametrize(("weights", "low_wins"), [(smooth, True), (lambda weights: fine(fine(weights)), False)])
def test_finds_the_band_that_the_victim_uses(weights, low_wins):
    model = shaped_model(weights)
    # A weak band is measured only once the strong ones are used up.
    _, result = excess("manifold", model, *model.data(6), max_queries=1000 if low_wins else 3000)
    luminance = np.ma.median(np.ma.masked_invalid(result.sensitivity.luminance), 0)
    assert len(result.sensitivity.band_edges) == len(luminance) + 1
    measured = luminance.compressed()
    assert (measured[0] > 3 * measured[-1]) if low_wins else (measured[-1] > 2 * measured[0])


def top_right_model():
    return shaped_model(lambda w: fine(w) * (torch.arange(32) < 12)[:, None] * (torch.arange(32) >= 20))


def test_finds_the_place_that_the_victim_uses():
    model = top_right_model()
    _, result = excess("manifold", model, *model.data(6), max_queries=1000)
    quadrants = np.nanmean(np.log(result.sensitivity.places), 0).reshape(2, 3, 2, 3).mean((1, 3))
    assert quadrants.argmax() == 1
    assert quadrants[0, 1] > quadrants[1, 0] + np.log(3)


def test_sensitivity_is_nan_where_nothing_was_measured():
    model = top_right_model()
    sensitivity = excess("manifold", model, *model.data(6), max_queries=90)[1].sensitivity
    assert np.isnan(sensitivity.places).all()
    assert np.isnan(sensitivity.chroma[:, -1]).all()
    assert np.isfinite(np.hstack([sensitivity.luminance, sensitivity.chroma])).sum(1).max() <= 3


def test_a_good_reducer_wins_and_a_poor_one_costs_little():
    model = shaped_model(lambda weights: weights)
    x, y = model.data(12)
    rng = np.random.default_rng(1)
    useless = rng.normal(size=(20, 3072))
    normal = model.weights[0] - model.weights[1]
    useless -= np.outer(useless @ normal, normal) / (normal @ normal)

    def pca(rows):
        return fm.PCA(torch.linalg.qr(torch.tensor(rows).T).Q.T.float().reshape(-1, 3, 32, 32))

    poor, good = pca(useless), pca(np.vstack([useless, normal]))
    plain, _ = excess("manifold", model, x, y)
    assert excess("manifold", model, x, y, reducer=poor)[0] < 1.1 * plain
    assert excess("manifold", model, x, y, reducer=[poor, good])[0] < plain / 2


@pytest.mark.parametrize("targeted", [False, True])
@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_a_related_surrogate_saves_queries(norm, targeted):
    model, related = Linear((3, 16, 16), classes=2), Linear((3, 16, 16), classes=2)
    related.weights = model.weights + 0.5 * np.random.default_rng(1).normal(size=model.weights.shape)
    x, y = model.data(8)
    common = {"norm": norm, "targeted": targeted}
    labels = 1 - y if targeted else y
    guided = search(
        "foolbox", "manifold", model, x, labels, reducer=fm.Surrogate(related.module()), max_queries=200, **common
    )
    plain = search("foolbox", "manifold", model, x, labels, max_queries=600, **common)
    assert np.median(guided.distances / plain.distances) < 1


def test_a_masked_image_reaches_the_optimum_of_its_free_pixels():
    model = shaped_model(lambda weights: weights)
    x, y = model.data()
    mask = np.zeros((32, 32))
    mask[:8, :8] = 1
    result = search("foolbox", "manifold", model, x, y, max_queries=1500, call={"mask": mask})
    normal = model.weights[0] - model.weights[1]
    share = np.linalg.norm(normal.reshape(3, 32, 32) * mask) / np.linalg.norm(normal)
    assert np.median(result.distances * share / model.optimum(x, "l2")) < 1.3


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("shape", [(9, 30), (1, 16, 16), (2, 12, 8), (4, 8, 8), (3, 4, 4)])
def test_images_of_any_shape_come_near_the_optimum(shape, norm):
    model = Linear(shape, classes=2)
    x, y = model.data(2)
    result = search("foolbox", "manifold", model, x, y, norm=norm, max_queries=2000)
    assert (result.distances < 1.25 * model.optimum(x, norm)).all()


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("dots", [0, 1, 9])
def test_a_flat_image_with_lone_bright_pixels_is_attacked(dots, norm):
    x = np.zeros((1, 3, 32, 32), np.float32)
    x[0, :, 3 : 3 + 3 * dots : 3, 5] = 1
    model = fm.LabelModel(lambda batch: (batch[:, 0, 20:].mean((1, 2)) > 0.05).astype(int), (0, 1))
    result = fm.ManifoldAttack(constraint=norm, max_queries=400, seed=0).search(model, x, np.array([0]))
    assert result.distances[0] < 2 * 0.05 * (math.sqrt(12 * 32) if norm == "l2" else 1)


def test_other_attacks_and_tables_report_no_sensitivity(model):
    table = Linear((12,))
    assert search("foolbox", "hsja", model, *model.data()).sensitivity is None
    assert search("foolbox", "manifold", table, *table.data()).sensitivity is None
