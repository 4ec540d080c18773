"""One attack on a few images: the unit of work, here or on a worker."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ....core.engine import Oracle, Plan, Queries, Task
from ....core.engine.driver import Driver
from ....core.engine.noise import Noise
from ....core.engine.requests import Purpose
from ....core.engine.task import HeadStart, Outcome, Terms
from ....core.labels import ABSTAINED
from ....core.pictures import as_levels, from_png, is_picture, to_png
from ....core.status import Status
from ...models.victim import Victim
from ..folder.journal import Journal
from ..folder.records import Findings, Record, blank_record
from .journalled_model import JournalledModel, ReplayDriftError

CHECKPOINT_SECONDS = 30
PNG_QUERIES = 2


@dataclass(frozen=True)
class Shared:
    """What all the jobs of a run need. A worker is sent it once."""

    victim: Victim
    plans: dict[str, Plan]
    class_names: list[str]

    def class_fields(self, **classes: int | None) -> Record:
        """Each class with its name, as a record has them."""
        names = (self.victim.label_model and self.victim.label_model.classes) or self.class_names
        fields: Record = {}
        for field, number in classes.items():
            if number is not None and number != ABSTAINED:
                name = names[number] if number < len(names) else ""
                fields |= {field: number, f"{field}_name": name or str(number)}
        return fields


@dataclass(frozen=True)
class Assignment:
    """One image of a job.

    Attributes:
        label: None where the model's own prediction is to serve.
        starts: Images that the model takes for the target.
        stored_best: What the image's record holds, to go on from if its journal cannot be replayed.
    """

    index: int
    name: str
    image: Tensor
    label: int | None
    target: int | None
    starts: Tensor | None
    budget: int
    journal: Journal
    stored_best: HeadStart | None

    def verdict(self, answer: int, prediction: int | None) -> bool | None:
        """Whether an answer fools the model. A clean image that it gets wrong needs no target."""
        if answer == ABSTAINED:
            return None
        label = prediction if self.label is None else self.label
        return answer != label if self.target is None or prediction != label else answer == self.target


@dataclass(frozen=True)
class Job:
    """It holds no model, so it is light to send.

    Attributes:
        threshold: The distance at which an image stops, under a total budget.
        noise: What earlier jobs found out about the model.
    """

    attack: str
    assignments: list[Assignment]
    keep_at: list[int]
    threshold: float | None
    noise: Noise
    wants_png: bool

    def run(self, shared: Shared, on_queries: Callable[[int], object]) -> Iterator[Findings]:
        """An error comes after the findings so far of every image that was under way."""
        model = self.model(shared)
        findings = partial(self._findings, shared, model)
        driver = self.driver(shared, model, lambda queries: self.verdicts(model, queries, model.labels(queries)))
        checkpoint, counted = time.monotonic(), 0
        try:
            with closing(driver):
                while driver.busy:
                    try:
                        yield from map(findings, driver.step())
                    except ReplayDriftError as drift:
                        self._go_on_from_best(drift.image, driver, model)
                    on_queries(model.bought - counted)
                    counted = model.bought
                    if time.monotonic() > checkpoint + CHECKPOINT_SECONDS:
                        yield from map(findings, driver.so_far())
                        checkpoint = time.monotonic()
        except Exception, KeyboardInterrupt:
            yield from map(findings, driver.so_far())
            # Images that ended in the very batch that failed have no record yet, but they have answers.
            yield from self.unsaved_answers()
            raise

    def unsaved_answers(self) -> Iterator[Findings]:
        for each in self.assignments:
            if unsaved := each.journal.take_unsaved():
                yield Findings(self.attack, each.index, blank_record(each.index), {}, journal=unsaved)

    def model(self, shared: Shared) -> JournalledModel:
        journals = [each.journal for each in self.assignments]
        return JournalledModel(shared.victim, self._originals(shared), journals, self.noise)

    def driver(self, shared: Shared, model: JournalledModel, oracle: Oracle) -> Driver:
        victim = shared.victim
        task = Task(
            model.originals,
            victim.bounds,
            oracle,
            targeted=self.assignments[0].target is not None,
            channels_last=victim.channels_last,
            threshold=self.threshold,
            keep_at=self.keep_at,
            terms=[Terms(each.index, each.budget, each.starts, each.journal.head_start) for each in self.assignments],
            accelerated=victim.accelerated,
            concurrency=victim.concurrency,
            noise=model,
        )
        return Driver(shared.plans[self.attack], task)

    def verdicts(self, model: JournalledModel, queries: Queries, labels: list[int]) -> list[bool | None]:
        predictions = {image: model.clean_label(image) for image in set(queries.images)}
        answers = zip(queries.images, labels, strict=True)
        return [self.assignments[image].verdict(label, predictions[image]) for image, label in answers]

    def _originals(self, shared: Shared) -> Tensor:
        return torch.stack([each.image for each in self.assignments]).to(shared.victim.device)

    def _go_on_from_best(self, image: int, driver: Driver, model: JournalledModel) -> None:
        """From the closest point that was paid for, and with the count kept."""
        assignment = self.assignments[image]
        replayed = next(outcome for outcome in driver.so_far() if outcome.index == image).as_head_start()
        best = min(assignment.stored_best or replayed, replayed, key=lambda start: start.distance)
        head_start = replace(best, queries=max(min(assignment.journal.paid, assignment.budget), best.queries))
        assignment.journal.restart(head_start)
        model.rewind(image)
        driver.restart(image, head_start)

    def _findings(self, shared: Shared, model: JournalledModel, outcome: Outcome) -> Findings:
        assignment, prediction = self.assignments[outcome.index], model.clean_label(outcome.index)
        label = prediction if assignment.label is None else assignment.label
        if outcome.status is Status.INTERRUPTED or assignment.target == label:
            correct = None if prediction is None else prediction == label != ABSTAINED
        else:
            correct = outcome.status not in (Status.ALREADY_ADVERSARIAL, Status.ABSTAINED)
        if assignment.target == label is not None and prediction is not None:
            outcome = replace(outcome, status=Status.SKIPPED, adversarial=None, history=np.empty((0, 2)), snapshots={})
        found, journal = outcome.adversarial, assignment.journal
        took_over_at = journal.head_start.queries if journal.head_start else 0
        fooled_into = None if found is None else model.label_of(outcome.index, found)
        png, png_distance = self._png(shared, model, outcome)
        record = blank_record(assignment.index) | {
            "name": assignment.name,
            "status": outcome.status.value,
            "error": outcome.error,
            "correct": correct,
            **shared.class_fields(
                label=label, prediction=prediction, target=assignment.target, fooled_into=fooled_into
            ),
            "budget": assignment.budget,
            "kept_at": [q for q in self.keep_at if took_over_at <= q <= assignment.budget],
            "queries": outcome.queries,
            "distance": None if found is None else outcome.distance,
            "png_distance": png_distance,
            "history": [[int(queries), distance] for queries, distance in outcome.history.tolist()],
            "model_is_random": outcome.noise is Noise.RANDOM,
            "model_rounds": outcome.noise is Noise.ROUNDING,
            "details": {name: np.where(np.isnan(v), np.array(None), v).tolist() for name, v in outcome.details.items()},
        }
        points = {q: point for q, point in outcome.snapshots.items() if q < assignment.budget}
        kept = {q: point.cpu() for q, point in (points | {assignment.budget: found}).items() if point is not None}
        return Findings(
            self.attack,
            assignment.index,
            record,
            kept,
            png,
            journal.take_unsaved(),
            journal.searched,
            journal.paid,
            took_over_at,
            outcome.noise,
        )

    def _png(self, shared: Shared, model: JournalledModel, outcome: Outcome) -> tuple[bytes | None, float | None]:
        """Rounded to the nearest level or else away from the original, read back, and asked about again."""
        found, original, bounds = outcome.adversarial, model.originals[outcome.index], shared.victim.value_range
        settled = outcome.status not in (Status.ALREADY_ADVERSARIAL, Status.INTERRUPTED)
        if found is None or not (self.wants_png and settled and is_picture(original.shape)):
            return None, None
        # Under a total budget an unbroken image may come up again, so no query goes to its picture yet.
        may_ask = self.threshold is None or outcome.status is Status.THRESHOLD_REACHED
        levels = as_levels(found, bounds)
        for rounded in () if outcome.noise is Noise.RANDOM else (levels, levels + 0.49 * torch.sign(found - original)):
            png = to_png(rounded)
            point = from_png(png, original.shape, bounds).to(original)
            queries = Queries(point[None].clone(), [outcome.index], [Purpose.AUDIT])
            if point.equal(found) or (may_ask and self.verdicts(model, queries, model.labels(queries))[0]):
                return png, shared.plans[self.attack].norm.of((point - original).flatten())
        return None, None
