"""Rounding gets a margin, and only real randomness gets votes."""

import numpy as np
import pytest
import torch

import foolbox_manifold as fm
from foolbox_manifold.core.algorithms import Algorithm
from foolbox_manifold.core.engine import Plan, Task, label_oracle
from foolbox_manifold.core.engine import search as run_engine
from foolbox_manifold.core.engine.requests import Purpose
from foolbox_manifold.core.labels import top_labels
from foolbox_manifold.core.norms import Norm

from .models import Linear, Noisy, evaluate, labeller, lengths, quietly, search


class RoundsByBatchSize(Linear):
    """As under TF32: inputs are read at ten bits, and which way each one falls depends on the size of the batch."""

    def __call__(self, points):
        phase = len(points).bit_length() % 3 / 3
        return super().__call__((np.round(points * 1024 + phase) - phase) / 1024)


class RoundsByBatchContent(Linear):
    """As under dynamic quantisation: the step follows the range of the whole batch."""

    def __call__(self, points):
        step = np.abs(points - 0.5).max() / 64
        return super().__call__(np.round((points - 0.5) / step) * step + 0.5)


def far_from_the_boundary(model):
    x, y = model.data(40)
    return [array[model.optimum(x, "l2") > 0.05][:12] for array in (x, y)]


def holds_in_any_batch(model, points, labels):
    mates = np.random.default_rng(0).uniform(0.25, 0.75, (40, *model.shape))
    asked = ([model(np.vstack([point[None], mates[:count]]))[0] for point in points] for count in (0, 1, 2, 5, 40))
    return np.all([np.argmax(scores, 1) != labels for scores in asked], 0)


@pytest.mark.filterwarnings("error::foolbox_manifold.SearchWarning")
@pytest.mark.parametrize("images_at_once", [1, 12])
@pytest.mark.parametrize("kind", [RoundsByBatchSize, RoundsByBatchContent])
def test_rounding_is_not_randomness_and_its_results_hold_in_any_batch(kind, images_at_once):
    model = kind()
    x, y = far_from_the_boundary(model)
    parts = zip(np.split(x, 12 // images_at_once), np.split(y, 12 // images_at_once), strict=True)
    results = [search("foolbox", "manifold", model, *part, max_queries=600) for part in parts]
    assert not any(result.model_is_random for result in results)
    assert holds_in_any_batch(model, np.concatenate([result.adversarials for result in results]), y).all()


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_a_lucky_streak_leaves_no_result_in_a_wide_band(seed):
    model = RoundsByBatchContent()
    x, y = far_from_the_boundary(model)
    result = search("foolbox", "manifold", model, x, y, max_queries=600, seed=seed)
    assert holds_in_any_batch(model, np.asarray(result.adversarials), y).all()


class OneGuess(Algorithm):
    """Asks about one point, at a distance of 0.1."""

    def search(self, problem, trace):
        yield torch.full((1, 100), 0.01)


def confirm_the_guess(holds):
    """The search's one guess fools the model. After that, `holds` is given a point's distance and its batch's size."""

    def oracle(queries):
        distances = (queries.points - 0.5).norm(dim=1).tolist()
        if queries.purposes == [Purpose.SEARCH]:
            return [distances[0] > 0]
        return [holds(distance, len(distances)) for distance in distances]

    plan = Plan(OneGuess(), Norm.L2, max_queries=300)
    return run_engine(plan, Task(torch.full((1, 100), 0.5), (0, 1), oracle, keep_at=[100], accelerated=True))


@pytest.mark.parametrize("edge", [0.2, 0.3, 0.5, 1])
def test_a_band_that_is_wider_than_the_offset_is_cleared(edge):
    result = confirm_the_guess(lambda distance, _: distance > edge)
    assert edge < result.distances[0] < 4 * edge


def test_a_point_in_a_thin_region_stands():
    result = confirm_the_guess(lambda distance, _: 0.0999 < distance < 0.1001 or distance > 0.3)
    assert result.distances[0] == pytest.approx(0.1)


def test_the_last_point_that_held_stands_where_the_clearance_overshoots():
    assert 0.1003 < confirm_the_guess(lambda distance, _: 0.1003 < distance < 0.1012).distances[0] < 0.1012


@pytest.mark.parametrize("in_batches_of", [0, 1], ids=["never", "only alone"])
def test_a_point_that_does_not_hold_again_is_no_success(in_batches_of):
    with pytest.warns(fm.SearchWarning, match="unconfirmed"):
        result = confirm_the_guess(lambda distance, batch: batch == in_batches_of and distance < 0.1001)
    assert (result.status[0], result.success_rate(), result.success_rate(queries=100)) == ("unconfirmed", 0, 0)


@pytest.mark.parametrize("name", ["manifold", "hsja"])
def test_ten_bits_cost_little_distortion(name):
    x, y = far_from_the_boundary(Linear())
    rounded, exact = (search("foolbox", name, kind(), x, y, max_queries=600) for kind in (RoundsByBatchSize, Linear))
    for queries in (150, 600):
        assert np.exp(np.log(rounded.distances_at(queries) / exact.distances_at(queries)).mean()) < 1.2


def test_the_margin_does_not_carry_a_point_back_past_the_threshold():
    model = RoundsByBatchContent()
    x, y = far_from_the_boundary(model)
    goal = 2 * model.optimum(x, "l2").max()
    plan = fm.ManifoldAttack(max_queries=2000, seed=0).plan()
    oracle = label_oracle(lambda points: top_labels(model(points.numpy()), len(points)), dict(enumerate(y)), False)
    result = run_engine(plan, Task(x, (0, 1), oracle, threshold=goal, accelerated=True))
    assert set(result.status) == {"threshold reached"}
    assert (lengths(result, x) <= goal * 1.0001).all()


class NoisyByCall(Linear):
    """As under a random resize: every row of one call gets the same draw."""

    def __call__(self, points):
        return super().__call__(points + self._rng.normal(0, 0.005, self.shape))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("model", [Noisy(0.001), Noisy(0.03), NoisyByCall()], ids=["weak", "strong", "by call"])
def test_real_randomness_is_caught(model, seed):
    with pytest.warns(fm.SearchWarning, match="different answers"):
        assert search("foolbox", "manifold", model, *model.data(), max_queries=600, seed=seed).model_is_random


def test_a_shorter_budget_on_a_random_model_is_confirmed_or_refused(tmp_path):
    model = Noisy(0.01)
    result = quietly(search, "foolbox", "manifold", model, *model.data(), max_queries=1200, call={"keep_at": [600]})
    result.save(tmp_path / "result")
    for each in (result, fm.Result.load(tmp_path / "result")):
        assert each.success_rate(queries=600) == each.success_rate(queries=1200) == 1
        with pytest.raises(ValueError, match=r"keep_at=\[900\]"):
            each.success_rate(queries=900)


def test_a_run_folder_knows_a_rounding_model_again(tmp_path):
    model = RoundsByBatchContent()
    x, y = model.data(6)
    first = evaluate(labeller(model), x, y, queries=[400], out=tmp_path)
    assert not first.model_is_random
    np.testing.assert_equal(evaluate(labeller(model), x, y, queries=[400], out=tmp_path).curves, first.curves)
