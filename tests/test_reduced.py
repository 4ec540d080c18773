"""Stock attacks in a reducer's space."""

import foolbox
import numpy as np
import pytest
import torch
from art.attacks import evasion
from art.estimators.classification import PyTorchClassifier

import art_manifold as am
import foolbox_manifold as fm
from foolbox_manifold.core.algorithms.attack_thread import AttackThread

from .models import Linear, lengths

STOCK = ["foolbox HopSkipJumpAttack", "foolbox BoundaryAttack", "art HopSkipJump", "art BoundaryAttack"]


def reduced_search(stock, model, x, y, targeted=False, **settings):
    framework, kind = stock.split()
    if framework == "art":
        attack = getattr(evasion, kind)(model.art(), targeted=targeted)
        return am.Reduced(attack, "dct:2", seed=0, **settings).search(x, y)
    criterion = foolbox.TargetedMisclassification(y) if targeted else y
    return fm.Reduced(getattr(foolbox.attacks, kind)(), "dct:2", seed=0, **settings).search(
        model.foolbox(), x, criterion
    )


@pytest.mark.parametrize("stock", STOCK)
def test_nears_the_optimum_of_the_subspace_on_an_exact_budget(stock):
    model = Linear(classes=2, bounds=(0, 255))
    subspace = fm.DCT(2).bind(torch.zeros(model.shape))
    model.weights = subspace.lift(torch.tensor(model.weights[:, :12]).float().view(2, 3, 2, 2)).flatten(1).numpy()
    x, y = model.data(3)
    result = reduced_search(stock, model, x, y, max_queries=1500)
    assert model.queries == result.queries.sum() == 4500
    assert (model.labels(result.adversarials) != y).all()
    np.testing.assert_allclose(result.distances, lengths(result, x), rtol=1e-5)
    assert np.median(result.distances / model.optimum(x, "l2")) < 1.5


@pytest.mark.parametrize("stock", STOCK)
def test_targeted_from_outside_the_subspace(stock, model):
    x, y = model.data(8)
    result = reduced_search(stock, model, x, np.roll(y, 1), targeted=True, max_queries=300)
    assert (model.labels(result.adversarials) == np.roll(y, 1)).all()
    assert result.distances.sum() < 0.8 * result.distances_at(12).sum()


def test_with_no_budget_it_ends_by_the_attacks_own_rule_and_repeats(model):
    x, y = model.data()
    state = torch.get_rng_state()
    first, again = (
        fm.Reduced(foolbox.attacks.BoundaryAttack(steps=40), "bilinear:4", seed=0, batch_size=size).search(
            model.foolbox(), x, y
        )
        for size in (1, 8)
    )
    assert set(first.status) == {"converged"}
    np.testing.assert_array_equal(first.adversarials, again.adversarials)
    assert torch.equal(state, torch.get_rng_state())


def test_gradient_and_score_attacks_are_refused(model):
    for attack in (foolbox.attacks.L2PGD(), foolbox.attacks.DDNAttack(), foolbox.attacks.GenAttack()):
        with pytest.raises(TypeError, match="not a decision-based"):
            fm.Reduced(attack, "dct:2")
    classifier = PyTorchClassifier(model.module(), torch.nn.CrossEntropyLoss(), model.shape, 4, clip_values=(0, 1))
    for kind in (evasion.FastGradientMethod, evasion.SquareAttack, evasion.ZooAttack):
        with pytest.raises(TypeError, match="not a decision-based"):
            am.Reduced(kind(classifier), "dct:2")


@pytest.mark.skipif("OpenMP" not in torch.__config__.parallel_info(), reason="this torch has no OpenMP")
def test_a_stock_attack_keeps_to_one_core_and_leaves_the_model_its_own():
    def attack(ask):
        ask(torch.tensor([torch.get_num_threads()]))

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    thread = AttackThread(attack, np.random.default_rng(0), 60, torch.device("cpu"))
    try:
        assert (int(thread.resume(None)), torch.get_num_threads()) == (1, 2)
    finally:
        thread.stop()
        torch.set_num_threads(before)
