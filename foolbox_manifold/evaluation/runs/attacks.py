"""Attacks of every kind, as named plans under one budget."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import foolbox

from ...adapters import stock
from ...core.algorithms.stock import StockAttack
from ...core.arrays import is_channels_last
from ...core.checks import check_count
from ...core.engine import Plan
from ...core.fingerprints import describe, stable_repr
from ...core.norms import Norm
from ...core.reducers import Surrogate, as_reducers
from ...core.registry import registered, resolve
from ..models.victim import Victim
from .epsilons import as_list
from .folder import WHITE_BOX, WORST_CASE

type Attacks = str | Sequence[Any] | Mapping[str, Any]
DEFAULT_QUERIES = 1000
FUNCTION_BATCH = 16  # a call that fails is lost whole, and its queries may have cost money


@dataclass(frozen=True)
class NamedAttack:
    name: str
    plan: Plan

    @property
    def has_surrogate(self) -> bool:
        return any(isinstance(reducer, Surrogate) for reducer in self.plan.reducers)

    def settings(self) -> dict[str, Any]:
        """All that decides its results."""
        plan = self.plan
        return {
            "name": self.name,
            "algorithm": stable_repr(plan.algorithm),
            "reducers": [describe(reducer) for reducer in plan.reducers],
            "seed": plan.seed,
            "levels": int(plan.levels) if plan.levels else None,
            "stock": isinstance(plan.algorithm, StockAttack) and not plan.reducers,
            "surrogate": self.has_surrogate,
            "scheduled": plan.is_scheduled,
        }

    def differences(self, stored: dict[str, Any]) -> list[str]:
        """The settings in which a stored attack is another. A field that only one release has does not count."""
        algorithm, text, ours = self.plan.algorithm, stored["algorithm"], self.settings()
        changed = [key for key in ("reducers", "seed", "levels") if ours[key] != stored[key]]
        if not text.startswith(f"{type(algorithm).__name__}("):
            return [*changed, "kind"]
        for field, value in vars(algorithm).items():
            named = rf"[( ]{field}="
            if re.search(named, text) and not re.search(named + re.escape(stable_repr(value)) + "[,)]", text):
                changed.append(field)
        return changed

    def suited_to(self, victim: Victim, data_are_8_bit: bool, stored: list[dict[str, Any]]) -> NamedAttack:
        """With the defaults that depend on the model."""
        plan = self.plan
        if victim.takes_8_bit and plan.levels == 0:
            raise ValueError(
                f"{victim.name} is sent 8-bit images, so it cannot be searched in floats; leave levels out"
            )
        if plan.levels is None and (victim.takes_8_bit or (victim.is_function and data_are_8_bit)):
            # Such a function is likely to round its input, and a float search would then report false distances.
            levels = next((attack["levels"] for attack in stored if attack["name"] == self.name), 256)
            plan = replace(plan, levels=levels)
        if victim.label_model and not (plan.batch_size or victim.label_model.batch_size) and victim.concurrency == 1:
            plan = replace(plan, batch_size=FUNCTION_BATCH)
        return replace(self, plan=plan)


@dataclass(frozen=True)
class Lineup:
    """The attacks of one evaluation, under one norm.

    Attributes:
        budgets: Those to report. Under a total, the one is the most that an image may get.
    """

    attacks: list[NamedAttack]
    norm: Norm
    budgets: list[int]
    total: int | None

    @classmethod
    def of(
        cls,
        attacks: Attacks,
        norm: str | float | None,
        queries: int | Sequence[int] | None,
        total: int | None,
        seed: int,
        device: Any,
        **overrides: int | None,
    ) -> Lineup:
        """Attack objects of ours give the default norm and budget."""
        check_count("seed", seed, 0)
        check_count("total_queries", total, optional=True)
        named = _named(attacks)
        plans = [attack.plan() for attack in named.values() if hasattr(attack, "plan")]
        norm = Norm.parse(norm or (plans[0].norm.value if plans else "l2"))
        if queries is None:
            queries = total or max((plan.max_queries for plan in plans if plan.max_queries), default=DEFAULT_QUERIES)
        budgets = _budgets(queries, total)
        entered = [
            _entered(name, attack, norm, budgets[-1], seed, device, **overrides) for name, attack in named.items()
        ]
        if total and (scheduled := [attack.name for attack in entered if attack.plan.is_scheduled]):
            raise ValueError(f"{scheduled[0]} plans by its budget for each image, so it cannot share total_queries")
        return cls(entered, norm, budgets, total and int(total))

    @property
    def has_surrogate(self) -> bool:
        return any(attack.has_surrogate for attack in self.attacks)

    def check_reducers(self, shape: tuple[int, ...]) -> None:
        shape = (shape[2], *shape[:2]) if is_channels_last(shape) else shape
        for attack in self.attacks:
            for reducer in attack.plan.reducers:
                reducer.check(shape)


def _named(attacks: Attacks) -> dict[str, Any]:
    if isinstance(attacks, Mapping):
        names = {str(name): attack for name, attack in attacks.items()}
    else:
        names = {}
        for attack in attacks if isinstance(attacks, list | tuple) else [attacks]:
            name = attack if isinstance(attack, str) else type(attack).__name__
            if isinstance(attack, str) and name in names:
                raise ValueError(f"the attack {name!r} is given twice")
            names[f"{name} {len(names) + 1}" if name in names else name] = attack
    if not names or names.keys() & {WORST_CASE, WHITE_BOX}:
        raise ValueError(f"give at least one attack, such as 'manifold', and name none {WORST_CASE!r} or {WHITE_BOX!r}")
    return names


def _budgets(queries: int | Sequence[int], total: int | None) -> list[int]:
    given = as_list(queries)
    for budget in given or [None]:
        check_count("queries", budget)
    if total:
        return [max(given)]
    return sorted({max(given[0] // part, 1) for part in (4, 2, 1)} if len(given) == 1 else set(given))


def _entered(
    name: str, attack: Any, norm: Norm, budget: int, seed: int, device: Any, **overrides: int | None
) -> NamedAttack:
    plan = _from_name(attack, norm, device) if isinstance(attack, str) else _from_object(attack, norm)
    if plan.norm is not norm:
        raise ValueError(f"{name} minimises {plan.norm}, but the evaluation's norm is {norm}")
    given: dict[str, Any] = {setting: value for setting, value in overrides.items() if value is not None}
    seed = seed if plan.seed is None else plan.seed
    return NamedAttack(name, replace(plan.with_budget(budget), seed=int(seed), verbose=False, **given))


def _from_name(text: str, norm: Norm, device: Any) -> Plan:
    name, _, rest = text.partition("+")
    # A later plus sign may belong to a path, so it splits only before a reducer's name.
    reducers = re.split(rf"\+(?=(?:{'|'.join(map(re.escape, registered('reducer')))})\b)", rest) if rest else []
    plan = _from_object(resolve("attack", name.strip())(constraint=norm.value), norm)
    return replace(plan, reducers=as_reducers(reducers, device) or plan.reducers)


def _from_object(attack: Any, norm: Norm) -> Plan:
    if getattr(attack, "targeted", False):
        raise ValueError(f"give {type(attack).__name__} targeted=False; a targeted evaluation takes targets=")
    if hasattr(attack, "plan"):
        plan: Plan = attack.plan()
        return plan
    if isinstance(attack, foolbox.Attack):
        return Plan(stock.as_algorithm(attack), norm)
    if not hasattr(attack, "generate"):
        raise TypeError(f"an attack must be a name, a Foolbox attack or an ART attack; got {attack!r}")
    from art_manifold.stock import as_algorithm

    return Plan(as_algorithm(attack), norm)
