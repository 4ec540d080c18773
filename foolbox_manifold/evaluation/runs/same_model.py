"""Is this the model that the stored results are about? No hash shows that, since preprocessing, defences and
services escape it. But points just either side of a boundary change sides under almost any change to a model."""

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
from torch import Tensor

from ...core.engine import Domain, Queries
from ...core.engine.noise import Noise
from ...core.norms import Norm
from ...core.status import Status
from ..models.victim import Victim
from .jobs.job import Assignment, Job, Shared
from .jobs.journalled_model import ReplayDriftError
from .run import Run

WITNESSES = 8
IMAGES = 4
MOST_REPLAYED = 300  # by then a search is at the boundary
SECOND_CHANCES = 10
# Shares of a point's distance, for one that may lie in a band of rounding. A band that audits have met can be wide.
LEEWAY, ROUNDING_LEEWAY = 0.02, 0.4


@dataclass(frozen=True)
class Witness:
    """A point, and the side of the boundary on which it was. One that was `confirmed` holds in any batch."""

    image: Assignment
    prediction: int | None
    point: Tensor
    adversarial: bool | None
    confirmed: bool
    levels: int | None
    model_rounds: bool

    def holds(self, victim: Victim, leeway: float = 0) -> bool:
        point = self.point
        if leeway and not self.confirmed:
            original = self.image.image[None]
            domain = Domain(
                original, victim.bounds, channels_last=victim.channels_last, levels=self.levels, norm=Norm.L2
            )
            owner = domain.original(0)
            offset = domain.offset_to(point, owner) * (1 + leeway if self.adversarial else 1 - leeway)
            point = domain.points(offset[None], [owner])[0][0]
        answer = int(victim.predict(point[None].clone().to(victim.device)))
        return bool(self.image.verdict(answer, self.prediction)) == bool(self.adversarial)


class _ReplayEndedError(Exception):
    pass


def check_same_model(run: Run, victim: Victim) -> None:
    noisy, changed = run.noise is Noise.RANDOM, 0
    for witness in _witnesses(run, victim):
        if witness.holds(victim):
            continue
        leeway = ROUNDING_LEEWAY if witness.model_rounds else LEEWAY
        if any(witness.holds(victim, leeway * (n + 1) / SECOND_CHANCES) for n in range(SECOND_CHANCES)):
            continue
        # One answer of a random model may have been a rare one.
        if (changed := changed + 1) > noisy:
            raise ValueError(
                f"{run.folder.path} holds a run with other settings or data: the model now answers differently about "
                f"{witness.image.name}, so it or its preprocessing has changed; choose another folder"
            )


def _witnesses(run: Run, victim: Victim) -> list[Witness]:
    """Mostly from images that were attacked. One that the model got wrong shows whether it has been mended."""
    attacked: dict[int, str] = {}
    wrong: dict[int, str] = {}
    for attack, standings in run.standings.items():
        for index, each in enumerate(standings):
            if each.searched and each.status is not Status.SKIPPED:
                (wrong if each.correct is False else attacked).setdefault(index, attack)
    images = [*_spread(wrong, 1 if attacked else WITNESSES), *_spread(attacked, IMAGES)]
    turns = zip_longest(*(_of_image(run, victim, attack, index) for index, attack in images))
    return [witness for witness in chain.from_iterable(turns) if witness][:WITNESSES]


def _spread(images: dict[int, str], count: int) -> list[tuple[int, str]]:
    ordered = sorted(images.items())
    return [ordered[place] for place in np.linspace(0, len(ordered) - 1, min(count, len(ordered)), dtype=int)]


def _of_image(run: Run, victim: Victim, attack: str, index: int) -> Iterator[Witness]:
    """From each side in turn, and last the original."""
    standing, record = run.standings[attack][index], run.folder.record(attack, index)
    job = run.job(attack, {index: max(standing.budget, standing.searched + MOST_REPLAYED)}, writes_journals=False)
    (image,) = job.assignments
    if (prediction := job.model(run.shared).clean_label(0)) is None:
        # Format 1 kept no journal.
        prediction = int(victim.predict(image.image[None].to(victim.device))) if image.label is None else image.label
    levels = next(each["levels"] for each in run.folder.manifest.attacks if each["name"] == attack)
    rounds = record["model_rounds"] or Noise.ROUNDING in image.journal.noise.values()
    outside, inside = _replayed(job, run.shared) if attack in run.shared.plans else ([], [])
    best = image.stored_best.adversarial if image.stored_best else None
    if best is not None and standing.status is not Status.INTERRUPTED and standing.correct:
        confirmed, outside = not record["model_is_random"], outside[1:]
        yield Witness(image, prediction, best, True, confirmed, levels, rounds)
    if standing.correct is not False and not standing.model_is_random:
        sides = zip_longest(((point, False) for point in inside), ((point, True) for point in outside))
        for point, adversarial in filter(None, chain.from_iterable(sides)):
            yield Witness(image, prediction, point, adversarial, False, levels, rounds)
    was_wrong = standing.status is Status.ALREADY_ADVERSARIAL or image.verdict(prediction, prediction)
    yield Witness(image, prediction, image.image, was_wrong, False, levels, rounds)


def _replayed(job: Job, shared: Shared) -> tuple[list[Tensor], list[Tensor]]:
    """The latest points of the search that were adversarial, and those that were not. It asks the model nothing."""
    model = job.model(shared)
    sides: dict[bool, deque[Tensor]] = {side: deque(maxlen=WITNESSES // 2) for side in (True, False)}

    def oracle(queries: Queries) -> list[bool | None]:
        labels = [label for label in model.recalled(queries) if label is not None]
        if len(labels) < len(queries.images):
            raise _ReplayEndedError
        verdicts = job.verdicts(model, queries, labels)
        for point, purpose, verdict in zip(queries.points, queries.purposes, verdicts, strict=True):
            if not purpose.is_audit:
                sides[bool(verdict)].appendleft(point.cpu())
        return verdicts

    with closing(job.driver(shared, model, oracle)) as driver, suppress(_ReplayEndedError, ReplayDriftError):
        while driver.busy and driver.queries < MOST_REPLAYED:
            driver.step()
    return list(sides[True]), list(sides[False])
