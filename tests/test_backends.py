"""Foolbox models on JAX and TensorFlow."""

import foolbox
import numpy as np
import pytest

import foolbox_manifold as fm

pytestmark = pytest.mark.backends


@pytest.fixture(params=["jax", "tensorflow"])
def setting(request, model):
    weights = model.weights.T.astype(np.float32)
    if request.param == "jax":
        import jax.numpy as jnp

        return foolbox.JAXModel(lambda x: (x.reshape(len(x), -1) - 0.5) @ weights, (0, 1)), jnp.asarray
    import tensorflow as tf

    return foolbox.TensorFlowModel(lambda x: (tf.reshape(x, (len(x), -1)) - 0.5) @ weights, (0, 1)), tf.constant


def test_attacks_return_the_backends_tensors(name, setting, model):
    fmodel, native = setting
    x, y = model.data()
    attack = fm.resolve("attack", name)(max_queries=300, seed=0, reducer="dct:4")
    raw, _, success = attack(fmodel, native(x), native(y), epsilons=None)
    assert type(raw) is type(native(x))
    assert np.asarray(success).all()
    assert (model.labels(np.asarray(raw)) != y).all()


def test_reduced_and_evaluate(setting, model):
    fmodel, native = setting
    x, y = model.data()
    reduced = fm.Reduced(foolbox.attacks.BoundaryAttack(), "dct:4", max_queries=100, seed=0)
    assert reduced.search(fmodel, native(x), native(y)).success.all()
    evaluation = fm.evaluate(fmodel, x, y, queries=100, verbose=False)
    assert evaluation.clean_accuracy.value == 1
    assert np.isfinite(evaluation.distances("manifold")).all()


def test_analysis_reads_the_backends_gradients(setting, model):
    x, y = model.data()
    expected = fm.analysis.adversarial_directions(model.module(), x, y)
    np.testing.assert_allclose(fm.analysis.adversarial_directions(setting[0], x, y), expected, atol=1e-5)
