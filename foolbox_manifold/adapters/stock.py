"""Stock Foolbox attacks as algorithms."""

import copy
import inspect
from functools import partial
from typing import Any

import eagerpy as ep
import foolbox
import torch
from foolbox import attacks
from foolbox.attacks.base import MinimizationAttack
from torch import Tensor

from ..core.algorithms.attack_thread import Ask
from ..core.algorithms.stock import StockAttack
from ..core.arrays import like
from ..core.norms import Norm

DECISION_BASED = (
    attacks.BoundaryAttack,
    attacks.HopSkipJumpAttack,
    attacks.PointwiseAttack,
    attacks.SaltAndPepperNoiseAttack,
    attacks.LinearSearchBlendedUniformNoiseAttack,
    attacks.BinarySearchContrastReductionAttack,
    attacks.LinearSearchContrastReductionAttack,
    attacks.GaussianBlurAttack,
    attacks.InversionAttack,
)


def as_algorithm(attack: object) -> StockAttack:
    """Refuses those of Foolbox's own attacks that need more than labels."""
    stock = [kind for kind in type(attack).__mro__ if kind.__module__.startswith("foolbox.attacks.")]
    from_scratch = all(kind.__module__ == "foolbox.attacks.base" for kind in stock)
    if not isinstance(attack, MinimizationAttack) or not (from_scratch or isinstance(attack, DECISION_BASED)):
        raise TypeError(
            f"{type(attack).__name__} is not a decision-based minimization attack, and would get neither "
            "gradients nor scores here; use one such as BoundaryAttack or HopSkipJumpAttack"
        )
    return StockAttack(partial(_run, attack), _takes_start(attack))


def norm_of(attack: MinimizationAttack) -> Norm:
    """L-infinity if the attack minimises that, and otherwise L2."""
    try:
        return Norm.parse(getattr(attack.distance, "p", 2))
    except ValueError, AttributeError:  # PointwiseAttack never sets its distance
        return Norm.L2


def _takes_start(attack: MinimizationAttack) -> bool:
    return "starting_points" in inspect.signature(getattr(attack, "search", attack.run)).parameters


class _StandIn(foolbox.Model):
    """Answers class 1 for an adversarial point and 0 for any other. Its bounds are 0..1, which some stock
    attacks assume."""

    bounds = foolbox.types.Bounds(0, 1)
    data_format = "channels_first"

    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def __call__(self, inputs: Any) -> Any:
        answers = self._ask(ep.astensor(inputs).raw)
        return like(inputs, torch.tensor([[not answer, answer] for answer in answers]).float())


def _run(attack: MinimizationAttack, ask: Ask, original: Tensor, start: Tensor | None) -> None:
    given: dict[str, Any] = {}
    if start is not None and _takes_start(attack):
        given["starting_points"] = start[None]
    criterion = foolbox.Misclassification(original.new_zeros(1, dtype=torch.long))
    # A copy, since several images may be under way and an attack may keep state.
    copy.copy(attack).run(_StandIn(ask), original[None], criterion, **given)
