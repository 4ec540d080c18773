"""What a model returns, and what it is given as labels, is read rightly or refused."""

import collections
import copy
import os
import subprocess
import sys
import types

import foolbox
import numpy as np
import pandas as pd
import pytest
import torch
from art.attacks import evasion
from art.defences.postprocessor import HighConfidence
from art.estimators.classification import BlackBoxClassifier, SklearnClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import art_manifold as am
import foolbox_manifold as fm
from foolbox_manifold.core.labels import ABSTAINED, class_indices

from .models import Linear, mean_colour_maps, quietly, search
from .victims import Then, evaluate, in_art, labels_from, load, small_images, small_network

MIRRORED = np.array([[0.2] * 4, [0.8] * 4], np.float32), np.array([0, 1])


def unsure_near_the_boundary(rows):
    means = np.asarray(rows).reshape(len(rows), -1).mean(1)
    return np.eye(2)[(means > 0.5) * 1] * (abs(means - 0.5) > 0.1)[:, None]


class OtherClass(foolbox.Misclassification):
    """Not one of Foolbox's own, so the attack cannot read its labels."""


WRAPPERS = {
    "bare": lambda module: module,
    "foolbox": lambda module: foolbox.PyTorchModel(module, (0, 1)),
    "other bounds": lambda module: foolbox.PyTorchModel(module, (0, 1)).transform_bounds((0, 1), wrapper=True),
    "art": in_art,
}


@pytest.mark.parametrize("way", ["art", "foolbox", "criterion", "function"])
def test_an_abstention_is_no_success(way):
    x, y = MIRRORED
    attack, model = fm.ManifoldAttack(max_queries=300, seed=0), foolbox.NumPyModel(unsure_near_the_boundary, (0, 1))
    if way == "function":
        model = fm.LabelModel(lambda rows: unsure_near_the_boundary(rows) @ [1, 2] - 1, (0, 1), abstain=-1.0)
    if way == "art":
        classifier = BlackBoxClassifier(unsure_near_the_boundary, (4,), 2, clip_values=(0, 1))
        result = am.ManifoldAttack(classifier, max_queries=300, seed=0, verbose=False).search(x, y)
    else:
        result = attack.search(model, x, OtherClass(y) if way == "criterion" else y)
    np.testing.assert_allclose(result.distances, 0.8, rtol=0.05)


def test_foolboxs_success_flags_leave_abstentions_out():
    model = foolbox.NumPyModel(unsure_near_the_boundary, (0, 1))
    *_, success = fm.ManifoldAttack(max_queries=300, seed=0)(model, *MIRRORED, epsilons=[0.6, None])
    assert success.tolist() == [[False, False], [True, True]]


def test_high_confidence_abstains():
    probabilities = Then(small_network(), lambda scores: scores.softmax(1))
    victim = load(in_art(probabilities, postprocessing_defences=HighConfidence(cutoff=0.99)))
    assert labels_from(victim, small_images(3)) == [ABSTAINED] * 3


def test_on_manifold_success_leaves_abstentions_out():
    classifier = BlackBoxClassifier(unsure_near_the_boundary, (3, 4, 4), 2, clip_values=(0, 1))
    x, x_adv = (np.ones((2, 3, 4, 4), "f") * np.float32(means)[:, None, None, None] for means in ([1, 1], [0.5, 0]))
    assert am.on_manifold_success(classifier, x, x_adv, 1e9, dims=mean_colour_maps).tolist() == [False, True]


@pytest.mark.parametrize("count", [1, 4])
def test_a_black_box_that_returns_class_zero_as_an_index_is_refused(count, model):
    classifier = BlackBoxClassifier(lambda x: np.zeros(len(x)), model.shape, 4, clip_values=(0, 1))
    with pytest.raises(ValueError, match="one-hot"):
        am.RayS(classifier, verbose=False).generate(model.data(count)[0])


OUTPUTS = {
    "dict": lambda s: {"features": s.repeat(1, 3), "logits": s},
    "dict with another name": lambda s: {"out": s, "loss": s.sum()},
    "tuple": lambda s: (s, None),
    "features first": lambda s: (-s.repeat(1, 3), s),
    "logits and their softmax": lambda s: [s, s.softmax(1)],
    "named tuple": lambda s: collections.namedtuple("Outputs", "aux logits")(-s, s),
    "object": lambda s: types.SimpleNamespace(logits=s),
    "spatial axes": lambda s: s[..., None, None],
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_scores_are_found(output, wrapper):
    network, x = small_network(), small_images()
    assert labels_from(load(WRAPPERS[wrapper](Then(network, OUTPUTS[output]))), x) == network(x).argmax(1).tolist()


def test_the_attacks_own_calls_find_scores_in_a_dict():
    network, x = small_network(), small_images(2)
    in_dict, y = Then(network, OUTPUTS["dict"]), network(x).argmax(1)
    raw, _, success = fm.RaySAttack(max_queries=100)(WRAPPERS["foolbox"](in_dict), x, y, epsilons=None)
    from_art = am.RayS(in_art(in_dict), max_queries=100, verbose=False).generate(x.numpy())
    assert success.all()
    assert (network(torch.cat([raw, torch.tensor(from_art)])).argmax(1) != y.repeat(2)).all()


def test_two_heads_are_refused():
    with pytest.raises(ValueError, match=r"cannot tell which .*\(0: 4 wide, 1: 4 wide\)"):
        labels_from(load(Then(small_network(), lambda scores: (scores, -scores))), small_images())


@pytest.mark.filterwarnings("ignore:The PyTorch model is in training mode")
@pytest.mark.parametrize("wrapper", [*WRAPPERS, "name"])
@pytest.mark.parametrize("training", ["all", "inner"])
def test_an_evaluation_leaves_the_model_as_it_was(training, wrapper, monkeypatch):
    network, x = small_network(), small_images(2)
    y = network(x).argmax(1)
    monkeypatch.setitem(sys.modules, "users_code", types.SimpleNamespace(network=network, __spec__=None))
    given = "users_code:network" if wrapper == "name" else WRAPPERS[wrapper](network)
    (network if training == "all" else network[0]).train()
    before, modes = copy.deepcopy(network.state_dict()), [layer.training for layer in network.modules()]
    evaluation = evaluate(given, x, y)
    assert (evaluation.clean_accuracy.value, evaluation.model_is_random) == (1, False)
    assert [layer.training for layer in network.modules()] == modes
    assert all(weight.requires_grad for weight in network.parameters())
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


def test_dropout_that_alone_is_switched_on_stays_on():
    network = small_network()
    network[0][3].train()
    assert len(set(labels_from(load(network), small_images(1).expand(50, -1, -1, -1)))) > 1


@pytest.mark.parametrize(
    "labels",
    [[[0, 1], [1, 1], [2, 0]], [[1, 1, 0], [0, 1, 0], [0, 0, 1]], [[0, 0], [0, 1], [1, 0]], [[0.9, 0.8]] * 3],
    ids=["id column", "several", "none", "several scores"],
)
def test_columns_that_mark_no_single_class_are_refused(labels):
    with pytest.raises(ValueError, match="not one-hot"):
        class_indices(np.array(labels), 3)


@pytest.mark.parametrize("labels", [[[0.9, 0.1], [0.1, 0.9]], [[2.5, -1], [0.1, 0.2]], [[True, False], [False, True]]])
def test_smoothed_labels_and_logits_mark_their_greatest(labels):
    assert class_indices(labels, 2).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", ["int64", "Int64", "category", "object"])
def test_pandas_objects_go_by_position(dtype):
    model = Linear((6,))
    x, y = model.data()
    frame, labels = pd.DataFrame(x, index=[3, 1, 0, 2]), pd.Series(y, index=[2, 0, 3, 1], dtype=dtype)
    attack = am.RayS(model.art(), max_queries=100, seed=0, verbose=False)
    np.testing.assert_array_equal(attack.generate(frame, labels), attack.generate(x, y))
    np.testing.assert_array_equal(
        *(fm.RaySAttack(max_queries=100, seed=0).run(model.foolbox(), *data) for data in [(frame, labels), (x, y)])
    )


def fitted(kind, classes):
    x, y = Linear((6,), classes=3).data(60)
    model = kind(C=1000).fit(x, np.array(classes)[y])
    first = [model.predict(x).tolist().index(label) for label in classes]
    return model, x[first], np.array(classes)


@pytest.mark.parametrize("classes", [[1, 2, 3], [-1, 0, 1], [10, 20, 30], ["cat", "dog", "yak"]])
def test_labels_are_values_of_scikit_learns_classes(classes):
    model, x, y = fitted(LogisticRegression, classes)
    result = am.RayS(SklearnClassifier(model, clip_values=(0, 1)), max_queries=100, verbose=False).search(x, y)
    assert (result.distances > 0).all()
    assert (model.predict(result.adversarials) != y).all()


def test_labels_that_could_be_values_or_indices_are_refused():
    model, x, y = fitted(LogisticRegression, [1, 2, 3])
    attack = am.RayS(SklearnClassifier(model, clip_values=(0, 1)), max_queries=100, verbose=False)
    with pytest.raises(ValueError, match="values or their indices"):
        attack.search(x[:2], y[:2])
    assert (attack.search(x[:2], y[:2, None] == model.classes_).distances > 0).all()
    model, x, y = fitted(LinearSVC, [1, 2, 3])
    with pytest.raises(ValueError, match="fit it on indices"):
        am.RayS(SklearnClassifier(model)).search(x, y)


def test_bounds_that_differ_by_feature_name_the_feature():
    model = Linear((3,))
    classifier = model.art(clip_values=(np.zeros(3), np.array([9, 0.25, 9])))
    with pytest.raises(ValueError, match=r"at feature \[1\] span 0.5 to 0.5, outside the bounds 0 to 0.25"):
        am.RayS(classifier).generate(np.full((1, 3), 0.5))


def test_hop_skip_jump_refuses_what_arts_does(model):
    with pytest.raises(ValueError, match="init_eval must be at most max_eval"):
        am.HopSkipJump(model.art(), max_eval=1, init_eval=10)


def test_geoda_and_pointwise_run_under_our_budget(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = model.data(2)
    geoda = am.Reduced(evasion.GeoDA(in_art(model.module()), sub_dim=4), None, max_queries=400, seed=0).search(x, y)
    pointwise = fm.Reduced(foolbox.attacks.PointwiseAttack(), None, max_queries=400, seed=0)
    assert geoda.status.tolist() == ["budget spent"] * 2
    assert (geoda.distances < 0.7 * np.array([rows[0, 1] for rows in geoda.history])).all()
    assert quietly(pointwise.search, model.foolbox(), x, y).success.all()


def test_an_autoencoder_fits_under_inference_mode():
    expected = fm.Autoencoder.fit(small_images(), steps=3, verbose=False)
    with torch.inference_mode():
        fitted = fm.Autoencoder.fit(small_images(), steps=3, verbose=False)
    torch.testing.assert_close(fitted.network.state_dict(), expected.network.state_dict())


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_the_callers_autocast_reaches_the_model_and_not_the_search(norm, framework):
    model = Linear((3, 16, 16))
    x, y = model.data()
    expected, seen = search(framework, "manifold", model, x, y, norm=norm), set()
    model.watch = lambda _: seen.add(torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu"))
    with torch.autocast("cpu", torch.float16):
        found = search(framework, "manifold", model, x, y, norm=norm)
    np.testing.assert_array_equal(found.adversarials, expected.adversarials)
    assert seen == {torch.float16}


def test_autocast_changes_no_reducer_and_no_fid(photos):
    def measure():
        autoencoder = fm.Autoencoder.fit(small_images(), steps=3, verbose=False).network.state_dict()
        score = fm.fid(photos[:2], photos[:2] * 0.99, weights="torchvision", device="cpu")
        return autoencoder, fm.PCA.fit(small_images(), 4).components, float(score)

    expected = measure()
    with torch.autocast("cpu"):
        torch.testing.assert_close(measure(), expected, rtol=0, atol=0)


def test_the_foolbox_attacks_need_no_git():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | {"PATH": ""}
    code = "import foolbox_manifold as fm; fm.ManifoldAttack()"
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


@pytest.mark.parametrize("labelled", [True, False])
def test_a_clean_image_that_gets_an_abstention_is_not_correct(labelled):
    x = np.repeat(np.float32([[0.2], [0.8], [0.45], [0.55]]), 4, 1)
    classifier = BlackBoxClassifier(unsure_near_the_boundary, (4,), 2, clip_values=(0, 1))
    evaluation = quietly(evaluate, classifier, x, [0, 1, 0, 1] if labelled else None, queries=[300], epsilons=[0.7])
    assert evaluation.correct.tolist() == [True, True, False, False]
    assert evaluation.rows[-1].robust_accuracy[0.7].value == 0.5


@pytest.mark.parametrize("classes", [[1, 2, 3], ["cat", "dog", "yak"]])
def test_an_evaluation_reads_scikit_learns_classes(classes):
    model, x, y = fitted(LogisticRegression, classes)
    assert evaluate(SklearnClassifier(model, clip_values=(0, 1)), x[::-1], y[::-1]).clean_accuracy.value == 1
