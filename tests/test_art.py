"""Our attacks inside ART's own consumers."""

import importlib
import inspect
import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from art.attacks import evasion
from art.defences.postprocessor import Rounded
from art.defences.preprocessor import FeatureSqueezing, SpatialSmoothing
from art.defences.preprocessor.preprocessor import PreprocessorPyTorch
from art.defences.trainer import AdversarialTrainer
from art.estimators.classification import PyTorchClassifier, SklearnClassifier
from art.metrics import adversarial_accuracy, empirical_robustness, metrics
from sklearn.ensemble import RandomForestClassifier

import art_manifold as am
import foolbox_manifold as fm
from foolbox_manifold.core.art_classifiers import predict_labels

from .models import NAMES, NORMS, Linear


def make(name, classifier, **settings):
    return fm.resolve("ART attack", name)(classifier, **{"max_queries": 200, "seed": 0, "verbose": False, **settings})


@pytest.fixture
def classifier(model):
    module = model.module()
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    return PyTorchClassifier(module, torch.nn.CrossEntropyLoss(), model.shape, 4, optimizer, clip_values=(0, 1))


@pytest.mark.parametrize("name", ["HopSkipJump", "SignOPTAttack"])
def test_takes_the_stock_arguments_in_order(name):
    ours, stock = getattr(am, name), getattr(evasion, name)
    names = list(inspect.signature(stock).parameters)
    assert list(inspect.signature(ours).parameters)[: len(names)] == names
    assert set(stock.attack_params) <= set(ours.attack_params)


def test_every_form_of_labels(name, model):
    x, y = model.data()
    attack = make(name, model.art())
    for labels in (None, y[:, None], np.eye(4)[y], y.tolist()):
        np.testing.assert_array_equal(attack.generate(x, labels), attack.generate(x=x, y=y))


def test_hsja_resumes_its_step_count(model):
    x, y = model.data()
    attack = am.HopSkipJump(model.art(), max_iter=3, init_eval=30, seed=0, verbose=False)
    first = attack.search(x, y)
    second = attack.search(x, y, x_adv_init=first.adversarials, resume=True)
    assert attack.curr_iter == 6
    assert (second.distances < first.distances).all()
    attack.generate(x, y)
    assert attack.curr_iter == 3


def test_sign_opt_limit_and_logs(model):
    attack = am.SignOPTAttack(model.art(), query_limit=100, eval_perform=True)
    result = attack.search(*model.data())
    assert model.queries == 400
    np.testing.assert_array_equal(attack.logs[:5], [*result.distances, 0])


def test_a_forest(name):
    x, y = Linear((8,), classes=3).data(200)
    forest = RandomForestClassifier(5, random_state=0).fit(x, y)
    result = make(name, SklearnClassifier(forest, clip_values=(0, 1))).search(x[:4])
    assert (forest.predict(result.adversarials) != forest.predict(x[:4])).all()
    assert set(result.status) == {"budget spent"}


def test_a_preprocessing_defence_is_part_of_the_victim(name, model):
    defended = model.art(preprocessing_defences=FeatureSqueezing((0, 1), bit_depth=3))
    x, _ = model.data()
    adversarials = make(name, defended).generate(x)
    assert (defended.predict(adversarials).argmax(1) != defended.predict(x).argmax(1)).all()


class Mirror(PreprocessorPyTorch):
    def forward(self, x, y=None):
        return x.flip(-1), y


@pytest.mark.parametrize(
    "settings",
    [
        {"preprocessing": None},
        {"preprocessing": ([0.1, 0.2, 0.3], [0.5, 1, 2])},
        {"preprocessing_defences": Mirror()},
        {"preprocessing_defences": SpatialSmoothing(channels_first=True)},
        {"postprocessing_defences": Rounded(decimals=1)},
    ],
    ids=["bare", "standardised", "torch defence", "NumPy defence", "postprocessing"],
)
def test_a_pytorch_classifiers_labels_are_those_of_predict(settings, model):
    layers = torch.nn.Hardtanh(0.35, 0.65, inplace=True), torch.nn.Dropout(), model.module(), torch.nn.Softmax(1)
    network, loss = torch.nn.Sequential(*layers).train(), torch.nn.CrossEntropyLoss()
    classifier = PyTorchClassifier(network, loss, model.shape, 4, clip_values=(0, 1), **settings)
    x, _ = model.data(200)
    points = torch.tensor(x)
    assert predict_labels(classifier, points).tolist() == classifier.predict(x).argmax(1).tolist()
    assert points.equal(torch.tensor(x))


def test_a_predict_that_the_user_replaced_is_asked(classifier, model):
    x, _ = model.data(20)
    classifier.predict = lambda points, batch_size: -model.scores(points)
    assert predict_labels(classifier, torch.tensor(x)).tolist() == model.scores(x).argmin(1).tolist()


@pytest.mark.parametrize("pool_size", [0, 1])
def test_auto_attack(pool_size, classifier, model):
    x, y = model.data()
    attacks = [make(name, classifier, norm=np.inf, max_queries=60) for name in NAMES if "linf" in NORMS[name]]
    auto = evasion.AutoAttack(classifier, eps=0.3, attacks=attacks, targeted=True, parallel_pool_size=pool_size)
    adversarials = auto.generate(x, y)
    assert (model.labels(adversarials) != y).all()
    assert np.abs(adversarials - x).max() <= 0.3001


def test_adversarial_trainer(name, classifier, model):
    x, y = model.data(8)
    before = classifier.predict(x)
    AdversarialTrainer(classifier, make(name, classifier, max_queries=40), 0.5).fit(x, np.eye(4)[y], 4, nb_epochs=2)
    after = classifier.predict(x)
    assert np.isfinite(after).all()
    assert not np.allclose(before, after)


def test_metrics_run_our_attacks_by_name_once_registered(name, classifier, model, monkeypatch):
    monkeypatch.setattr(metrics, "SUPPORTED_METHODS", dict(metrics.SUPPORTED_METHODS))
    assert name not in metrics.SUPPORTED_METHODS
    am.register()
    x, y = model.data()
    assert 0 < empirical_robustness(classifier, x, name, {"max_queries": 300, "verbose": False}) < 0.2
    assert adversarial_accuracy(classifier, x, y, attack_crafter=make(name, classifier)) == 0


@pytest.mark.parametrize("kind", ["ManifoldAttack", "HopSkipJump", "SignOPTAttack", "RayS"])
def test_construction_from_json_as_armory_does_it(kind, classifier, model):
    config = json.loads('{"module": "art_manifold", "kwargs": {"norm": "inf", "reducer": "dct:4", "max_queries": 99}}')
    attack = getattr(importlib.import_module(config["module"]), kind)(classifier, **config["kwargs"])
    x, y = model.data()
    x.flags.writeable = False
    assert (model.labels(attack.generate(x=x, y=None)) != y).all()


def test_importing_needs_no_git_and_loads_no_foolbox():
    code = "import sys, art_manifold as am; am.register(); assert 'foolbox' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], env={**os.environ, "PATH": ""}).returncode == 0
