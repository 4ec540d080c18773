"""Each mistake gets an error that names it, before any query."""

import foolbox
import numpy as np
import pytest
import torch

import art_manifold as am
import foolbox_manifold as fm

from .models import Linear, search

MISTAKES = {
    "outside the bounds": lambda x, y: {"x": x * 255},
    "give one for each": lambda x, y: {"y": y[:3]},
    "whole numbers from 0": lambda x, y: {"y": y - 5},
    "larger than the 8x8 image": lambda x, y: {"reducer": "bilinear:9"},
    "unknown reducer 'wavelet'; choose from .*bilinear": lambda x, y: {"reducer": "wavelet:4"},
    "write NAME:VALUE": lambda x, y: {"reducer": "bilinear"},
    "size of DCT must be a whole number": lambda x, y: {"reducer": "dct:big"},
    "a reducer must be a Reducer": lambda x, y: {"reducer": 16},
    "only ManifoldAttack takes several": lambda x, y: {"reducer": ["dct:2", "dct:3"]},
    "fit it on inputs like these": lambda x, y: {"reducer": fm.PCA.fit(x[..., :5], 2)},
    "gives no gradient": lambda x, y: {"reducer": fm.Surrogate(Linear((3, 5, 5)).module())},
    "max_queries must be": lambda x, y: {"max_queries": 0},
    "levels must be": lambda x, y: {"levels": 1},
    "seed must be": lambda x, y: {"seed": 1.5},
    "the norm must be": lambda x, y: {"norm": "l1"},
    "unexpected keyword argument 'stepz'": lambda x, y: {"stepz": 3},
    "pass them as a pool": lambda x, y: {"starts": x[:2]},
    r"the pool must be shaped \(n, 3, 8, 8\)": lambda x, y: {"pool": x[0]},
    "starting points span": lambda x, y: {"starts": x + 1},
    "mask of shape": lambda x, y: {"call": {"mask": np.ones((5, 5))}},
    "round the inputs first": lambda x, y: {"levels": 256, "call": {"mask": np.zeros((8, 8))}},
    "early_stop must be": lambda x, y: {"call": {"early_stop": -1}},
    "keep_at must be": lambda x, y: {"call": {"keep_at": [0]}},
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message, framework, model):
    x, y = model.data()
    with pytest.raises((ValueError, TypeError), match=message):
        search(framework, "hsja", model, **{"x": x, "y": y, **MISTAKES[message](x, y)})
    assert model.queries == 0


def test_rays_refuses_l2(framework, model):
    with pytest.raises(ValueError, match="only the L-infinity norm"):
        search(framework, "rays", model, *model.data(), norm="l2")


def test_a_label_beyond_the_classes_is_no_success(framework, model):
    x, y = model.data()
    with pytest.raises(ValueError, match="classes are 0 to 3"):
        search(framework, "hsja", model, x, y + 4)


def test_a_reducer_for_images_refuses_a_table():
    model = Linear((20,))
    with pytest.raises(ValueError, match="needs images"):
        search("foolbox", "hsja", model, *model.data(), reducer="dct:2")


def test_unknown_call_keywords(model):
    x, y = model.data()
    with pytest.raises(TypeError, match=r"'start'.*starting_points"):
        fm.RaySAttack()(model.foolbox(), x, y, epsilons=None, start=x)
    with pytest.raises(TypeError, match=r"'start'.*x_adv_init"):
        am.RayS(model.art()).generate(x, y, start=x)


def test_foolboxs_own_call_names_the_cause_too(name, model):
    x, y = model.data()
    for inputs, message in [(x * np.nan, "holds NaN"), (x + 1, "outside the bounds"), (x[:0], "empty")]:
        with pytest.raises(ValueError, match=message):
            fm.resolve("attack", name)()(model.foolbox(), inputs, y[: len(inputs)], epsilons=None)


def test_other_mistakes(model):
    x, y = model.data()
    with pytest.raises(ValueError, match="floating point"):
        fm.RaySAttack().run(foolbox.NumPyModel(model, (0, 255)), (x * 255).astype(np.uint8), y)
    with pytest.raises(TypeError, match="must be a Foolbox model"):
        fm.RaySAttack().run(model.module(), torch.tensor(x), torch.tensor(y))
    with pytest.raises(ValueError, match="needs the target classes"):
        am.RayS(model.art(), targeted=True).generate(x)
    with pytest.raises(ValueError, match="give it max_queries"):
        fm.ManifoldAttack(max_queries=None)
