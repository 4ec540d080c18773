"""Each image's target class, and images of that class for the attack to start from."""

import hashlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ...core.labels import ABSTAINED, class_key
from ..data.dataset import Data
from ..data.labelling import Labelling
from ..models.victim import Victim
from .epsilons import as_list

RULES = ("next", "random")
STARTS = 3  # for each class
MOST_TRIED = 30  # images of one class


@dataclass(frozen=True)
class TargetRequest:
    """A rule, one class, or a class for each image of the data before any limit."""

    wanted: Any
    seed: int

    @classmethod
    def read(cls, targets: Any, images: int, seed: int) -> TargetRequest | None:
        if targets is None:
            return None
        wanted = targets.tolist() if hasattr(targets, "tolist") else targets
        if isinstance(wanted, list | tuple) and len(wanted) != images:
            raise ValueError(f"got {len(wanted)} targets for {images} images; give one for each, or one for all")
        if odd := [each for each in as_list(wanted) if not isinstance(each, int | str) or isinstance(each, bool)]:
            raise ValueError(f'a target must be a class index, a class name, "next" or "random"; got {odd[0]!r}')
        return cls(wanted, seed)

    def __str__(self) -> str:
        if isinstance(self.wanted, list | tuple):
            return f"given ({_digest(list(self.wanted))[:8]})"
        return {"next": "next", "random": f"random (seed {self.seed})"}.get(self.wanted, f"class {self.wanted}")


@dataclass(frozen=True)
class Targeting:
    """The target of each image.

    Attributes:
        starts: Pairs of a class, and some images that the model gives it.
    """

    targets: list[int]
    starts: list[tuple[int, list[int]]]

    @property
    def digest(self) -> str:
        return _digest(self.targets)

    def renumbered(self, numbers: list[int]) -> Targeting:
        return Targeting([numbers[t] for t in self.targets], [(numbers[t], rows) for t, rows in self.starts])


def choose_targets(request: TargetRequest, victim: Victim, data: Data, labelling: Labelling) -> Targeting:
    """`next` and `random` choose among the classes that the model gives to some image, since each needs a start."""

    @cache
    def predict(index: int) -> int:
        return int(victim.predict(data.batch([index]).to(victim.device)))

    labels = labelling.labels(data) or [predict(index) for index in range(len(data))]
    members = defaultdict(list)
    for index, label in enumerate(labels):
        members[label].append(index)

    def starts(target: int, candidates: list[int]) -> list[int]:
        found = (index for index in candidates if predict(index) == target)
        return [index for _, index in zip(range(STARTS), found, strict=False)]

    if request.wanted in RULES:
        found = {label: starts(label, members[label][:MOST_TRIED]) for label in sorted(set(members) - {ABSTAINED})}
        targets = _by_rule(request, labels, [label for label, rows in found.items() if rows])
    else:
        each = request.wanted
        wanted = [each[row] for row in data.rows] if isinstance(each, list | tuple) else [each] * len(data)
        number = _class_reader(victim, labelling)
        targets, found = [number(target) for target in wanted], {}
        for target, name in dict(zip(targets, wanted, strict=True)).items():
            found[target] = starts(target, members[target][:MOST_TRIED]) or starts(target, list(range(len(data))))
            if not found[target]:
                raise ValueError(
                    f"the model gives the class {name!r} to none of the {len(data)} images, and a targeted attack "
                    "starts from one that has it; add such an image, or raise the limit"
                )
    return Targeting(targets, [(target, found[target]) for target in sorted(set(targets))])


def _by_rule(request: TargetRequest, labels: list[int], classes: list[int]) -> list[int]:
    if len(classes) < 2:
        raise ValueError(f"targets={request.wanted!r} needs images of two classes or more that the model gets right")
    rng, targets = np.random.default_rng(request.seed), []
    for label in labels:
        others = [other for other in classes if other != label]
        following = next((other for other in others if other > label), others[0])
        targets.append(following if request.wanted == "next" else others[rng.integers(len(others))])
    return targets


def _class_reader(victim: Victim, labelling: Labelling) -> Callable[[int | str], int]:
    spoken = victim.label_model.classes if victim.label_model else []
    names = [*enumerate(spoken or labelling.class_names), *((i, name) for name, i in labelling.class_indices.items())]
    known = {class_key(name): index for index, name in names if name}

    def number(target: int | str) -> int:
        text = class_key(str(target))
        if isinstance(target, str) and text in known:
            return known[text]
        if text.isdecimal() and not spoken and int(text) < (labelling.class_count or np.inf):
            return int(text)
        examples = f"; the classes include {', '.join(list(known)[:10])}" if known else "; give its index"
        raise ValueError(f"the target {target!r} is not one of the model's classes{examples}")

    return number


def _digest(targets: list[Any]) -> str:
    return hashlib.sha256(repr(targets).encode()).hexdigest()[:16]
