"""The cases in which the stock attacks crash, hang or are silently wrong."""

import foolbox
import numpy as np
import pytest
import torch
from art.estimators.classification import BlackBoxClassifier, PyTorchClassifier

import art_manifold as am
import foolbox_manifold as fm

from .models import NORMS, Linear, Noisy, lengths, search


def art_attack(name, classifier, **settings):
    return fm.resolve("ART attack", name)(classifier, **{"max_queries": 300, "seed": 0, "verbose": False, **settings})


def torch_classifier(module, classes=4, **settings):
    return PyTorchClassifier(module, torch.nn.CrossEntropyLoss(), (3, 8, 8), classes, **settings)


@pytest.mark.parametrize("bounds", [(0, 1), (0, 255), (-1, 1)])
def test_other_bounds_and_a_batch_of_sixteen(framework, name, bounds):
    model = Linear((3, 4, 4), bounds=bounds)
    x, y = model.data(16)
    result = search(framework, name, model, x, y, max_queries=800)
    assert np.median(result.distances / model.optimum(x, result.norm)) < 1.25


@pytest.mark.parametrize("clip_values", [(0, 1), None])
def test_a_float32_torch_model_takes_float64_inputs(name, clip_values, model):
    x, y = model.data(dtype=np.float64)
    adversarials = art_attack(name, torch_classifier(model.module(), clip_values=clip_values)).generate(x, y)
    assert adversarials.dtype == np.float32
    assert (model.labels(adversarials) != y).all()


def test_bounds_for_each_feature(name):
    model = Linear((6,), classes=2)
    x, y = model.data()
    lower, upper = np.array([0.29, 0, 0, -5, 0, 0.2]), np.array([0.71, 1, 1, 9, 3, 0.8])
    adversarials = art_attack(name, model.art(clip_values=(lower, upper))).generate(x, y)
    assert (model.labels(adversarials) != y).all()
    assert ((adversarials >= lower.astype("f")) & (adversarials <= upper.astype("f"))).all()


def test_an_image_with_no_start_costs_the_others_nothing(framework, name, model):
    x, y = model.data()
    mask = np.ones_like(x)
    mask[1] = 0
    with pytest.warns(fm.SearchWarning, match=r"no start found for 1 of 4 inputs \(1\)"):
        result = search(framework, name, model, x, y, call={"mask": mask})
    assert result.success.tolist() == [True, False, True, True]
    assert result.distances[1] == np.inf
    np.testing.assert_array_equal(result.adversarials[1], x[1])


def test_a_misclassified_image_stays_as_it_is(framework, name, model):
    x, y = model.data(2)
    y[0] = (y[0] + 1) % 4
    result = search(framework, name, model, x, y)
    assert (result.status[0], result.distances[0]) == ("already adversarial", 0)
    np.testing.assert_array_equal(result.adversarials[0], x[0])


def test_a_constant_model_is_warned_about(framework, name, model):
    model.scores = lambda points: np.eye(4)[[0] * len(points)]
    with pytest.warns(fm.SearchWarning, match="no start found for 4 of 4"):
        result = search(framework, name, model, *model.data())
    assert not result.success.any()


def test_labels_that_are_all_wrong_are_warned_about(model):
    x, y = model.data(8)
    with pytest.warns(fm.SearchWarning, match="check the labels"):
        search("foolbox", "hsja", model, x, (y + 1) % 4)


@pytest.mark.parametrize("sigma", [0.001, 0.02])
def test_a_noisy_model_gives_only_successes_that_hold(framework, name, sigma):
    model = Noisy(sigma)
    x, y = model.data(6)
    with pytest.warns(fm.SearchWarning, match="different answers"):
        result = search(framework, name, model, x, y, max_queries=1500)
    assert model.queries == result.queries.sum() <= 6 * 1500
    assert result.success.all()
    for point, label in zip(result.adversarials, y, strict=True):
        assert (model(np.repeat(point[None], 400, 0)).argmax(1) != label).mean() >= 0.9
    np.testing.assert_allclose(result.distances, lengths(result, x), rtol=1e-5)


@pytest.mark.parametrize(
    ("error", "caught_as"), [(OSError("down"), Exception), (KeyboardInterrupt(), KeyboardInterrupt)]
)
def test_an_interruption_keeps_what_was_paid_for(framework, name, error, caught_as, model):
    def fail_midway(points):
        if model.queries > 1600:
            raise error

    x, y = model.data()
    model.watch = fail_midway
    with pytest.raises(fm.SearchInterrupted) as caught:
        search(framework, name, model, x, y, max_queries=1000)
    assert isinstance(caught.value, caught_as)
    assert isinstance(caught.value, Exception) == (caught_as is Exception)
    partial = caught.value.result
    assert partial.queries.sum() == model.queries
    assert set(partial.status) == {"interrupted"}
    assert (model.labels(partial.adversarials) != y).all()

    model.watch = lambda points: None
    resumed = search(framework, name, model, x, y, starts=partial.adversarials, max_queries=500)
    assert (resumed.distances <= 1.01 * partial.distances).all()


def test_nan_is_refused_before_any_query(framework, name, model):
    x, y = model.data()
    x[2, 0, 0, 0] = np.nan
    with pytest.raises(ValueError, match=r"inputs\[2\] holds NaN"):
        search(framework, name, model, x, y)
    assert model.queries == 0


def test_an_empty_batch_gives_an_empty_result(framework, name, model):
    result = search(framework, name, model, *model.data(0))
    assert result.adversarials.shape == (0, 3, 8, 8)
    assert result.distances_at(10).shape == (0,)


def test_two_classes(framework, name):
    model = Linear(classes=2)
    x, y = model.data()
    assert (model.labels(search(framework, name, model, x, y).adversarials) != y).all()


def test_one_output_works_as_a_probability_and_is_otherwise_refused(name):
    model = Linear(classes=1)
    x, _ = model.data()
    y = (model.scores(x) > 0).astype(int)
    probability = torch_classifier(torch.nn.Sequential(model.module(), torch.nn.Sigmoid()), 2, clip_values=(0, 1))
    assert ((model.scores(art_attack(name, probability).generate(x, y)) > 0) != y).all()
    with pytest.raises(ValueError, match="must return a probability"):
        art_attack(name, torch_classifier(model.module(), 2, clip_values=(0, 1))).generate(x, y)
    with pytest.raises(ValueError, match="one output"):
        search("foolbox", name, model, x, np.zeros(4, int))


def test_a_black_box_that_returns_indices_is_refused(name, model):
    classifier = BlackBoxClassifier(model.labels, model.shape, 4, clip_values=(0, 1))
    with pytest.raises(ValueError, match="one-hot"):
        art_attack(name, classifier, batch_size=1).generate(*model.data())


def test_the_same_seed_twice(framework, name, model):
    x, y = model.data()
    first, again, other = (search(framework, name, model, x, y, seed=seed) for seed in (5, 5, 6))
    np.testing.assert_array_equal(first.adversarials, again.adversarials)
    assert name in ("rays", "adba") or not np.array_equal(first.adversarials, other.adversarials)


def test_the_query_limit_is_exact_without_labels_too(name, model):
    result = art_attack(name, model.art(), max_queries=100).search(model.data()[0])
    assert model.queries == result.queries.sum() == 400


def test_on_the_grid_every_query_and_result_survives_rounding(framework, name, model):
    def on_grid(points):
        np.testing.assert_array_equal(np.round(points * 255).astype(np.uint8).astype(np.float32) / 255, points)

    x = np.round(model.data()[0] * 255) / 255
    y, model.watch = model.labels(x), on_grid
    result = search(framework, name, model, x, y, levels=256, max_queries=2000)
    on_grid(result.adversarials)
    assert (model.labels(result.adversarials) != y).all()
    floor = np.maximum(model.optimum(x, result.norm), 1 / 255)
    assert np.median(result.distances / floor) < 1.5


def test_set_params_leaves_nothing_stale(name, model):
    x, y = model.data()
    changed = art_attack(name, model.art(), max_queries=50, seed=9)
    changed.set_params(norm=NORMS[name][-1], max_queries=300, seed=0, reducer="dct:4")
    fresh = art_attack(name, model.art(), norm=NORMS[name][-1], reducer="dct:4")
    np.testing.assert_array_equal(changed.generate(x, y), fresh.generate(x, y))


@pytest.mark.parametrize("spelling", ["k", "K"])
def test_sign_opt_takes_k_in_either_spelling(spelling, model):
    attack = am.SignOPTAttack(model.art())
    attack.set_params(**{spelling: 17})
    assert attack.plan().algorithm.k == 17


def test_the_callers_arrays_stay_intact_even_if_the_model_scribbles(framework, name, model):
    x, y = model.data()
    starts, mask = model.data()[0], np.ones(model.shape)
    given = [x, y, starts, mask]
    copies = [array.copy() for array in given]

    class Scribbler(Linear):
        def foolbox(self):
            return fm.LabelModel(lambda points: self(points).argmax(1), (0, 1))

        def __call__(self, points):
            scores = self.scores(points)
            points[:] = 0
            return scores

    result = search(framework, name, Scribbler(), x, y, starts=starts, call={"mask": mask})
    assert (model.labels(result.adversarials) != y).all()
    assert all(map(np.array_equal, given, copies, strict=True))


def test_nan_scores_are_never_a_success(framework, name, model):
    x, y = model.data()
    model.scores = lambda points: np.full((len(points), 4), np.nan)
    with pytest.raises(ValueError, match="NaN scores") as caught:
        search(framework, name, model, x, y)
    assert not caught.value.result.success.any()


def test_dropout_left_on_with_a_threshold(model):
    x, y = map(torch.tensor, model.data(12))
    network = torch.nn.Sequential(torch.nn.Dropout(0.001), model.module()).eval()
    network[0].train()
    torch.manual_seed(0)
    with pytest.warns(fm.SearchWarning, match="different answers"):
        result = fm.ManifoldAttack(max_queries=800, seed=0).search(
            foolbox.PyTorchModel(network, (0, 1)), x, y, early_stop=0.4
        )
    held = torch.stack([network(result.adversarials).argmax(1) != y for _ in range(400)]).float().mean(0)
    assert result.success.mean() > 0.8
    assert held[result.success].min() >= 0.9
