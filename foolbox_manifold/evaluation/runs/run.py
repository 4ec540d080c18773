"""A run: the jobs that are still to do, and the storing of what they find."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import batched

from ...core.engine.driver import full_batch
from ...core.engine.noise import Noise
from ...core.engine.task import HeadStart
from ...core.status import Status
from ..data.dataset import Data
from .folder import RunFolder
from .folder.records import Findings, Record
from .jobs.job import Assignment, Job, Shared
from .jobs.workers import Workers
from .scheduling import Grants, Standing
from .stored_setup import Setup

BATCHES_A_JOB = 2  # so that images which end early leave the batch full


class Run:
    """Building it reads every record, so that one from another run is refused before any query.

    Attributes:
        standings: For every attack that the folder holds, and each image.
        budgets: Those at which adversarials must be kept.
    """

    def __init__(self, folder: RunFolder, shared: Shared, data: Data, setup: Setup, budgets: list[int]) -> None:
        self.folder, self.shared, self.data, self.budgets = folder, shared, data, budgets
        self.labels, self._targeting = setup.labelling.labels(data), setup.targeting
        self._starts = dict(setup.targeting.starts) if setup.targeting else {}
        self.threshold: float | None = None
        self.standings = {
            attack["name"]: [self._standing(attack["name"], record) for record in folder.records(attack["name"])]
            for attack in folder.manifest.attacks
        }
        is_random = any(each.model_is_random for standings in self.standings.values() for each in standings)
        self.noise = Noise.RANDOM if is_random else Noise.NONE

    def target(self, index: int) -> int | None:
        return self._targeting.targets[index] if self._targeting else None

    def _full_job(self, attack: str) -> int:
        """How many images keep the model busy."""
        victim, call_size = self.shared.victim, self.shared.plans[attack].batch_size
        return BATCHES_A_JOB * full_batch(call_size, math.prod(self.data.shape), victim.accelerated, victim.concurrency)

    def serve(
        self, attack: str, grants: Grants, workers: Workers, on_queries: Callable[[int], object]
    ) -> Iterator[Record]:
        """Bring some images up to their budgets, and give each one's record as it is finished."""
        size = max(min(self._full_job(attack) // workers.per_model, math.ceil(len(grants) / workers.count)), 1)
        parts = map(dict, batched(list(grants.items()), size, strict=False))
        for findings in workers.run((self.job(attack, part, workers.share_disk) for part in parts), on_queries):
            self._store(findings)
            if findings.record["status"] != Status.INTERRUPTED:
                yield findings.record

    def job(self, attack: str, grants: Grants, writes_journals: bool) -> Job:
        assignments = [self._assignment(attack, index, budget, writes_journals) for index, budget in grants.items()]
        keep_at = sorted({*self.folder.manifest.budgets, *self.budgets})
        return Job(attack, assignments, keep_at, self.threshold, self.noise, wants_png=self.folder.path is not None)

    def _assignment(self, attack: str, index: int, budget: int, writes_journal: bool) -> Assignment:
        data, label = self.data, self.labels[index] if self.labels else None
        target = self.target(index)
        journal = self.folder.journal(attack, index, writes_itself=writes_journal)
        stored_best = self._stored_best(attack, self.folder.record(attack, index))
        if stored_best and not journal.paid:
            journal.restart(stored_best)
        return Assignment(
            index,
            data.name(index),
            data.image(index),
            label,
            target,
            starts=None if target is None else data.batch(self._starts[target]),
            budget=1 if target == label is not None else budget,
            journal=journal,
            stored_best=stored_best,
        )

    def _stored_best(self, attack: str, record: Record) -> HeadStart | None:
        points = self.folder.adversarials(attack, record) if record["history"] else {}
        if not record["queries"] or (record["history"] and not points):
            return None
        history = [(queries, distance) for queries, distance in record["history"]]
        return HeadStart(record["queries"], history, points.get(max(points, default=0)), record["model_is_random"])

    def _store(self, findings: Findings) -> None:
        attack, index, record = findings.attack, findings.index, findings.record
        self.folder.extend_journal(findings)
        stored = self.folder.record(attack, index)
        # A replay that was stopped on its way knows less than the record does.
        if record["status"] == Status.INTERRUPTED and record["queries"] <= stored["queries"]:
            return
        if since := findings.took_over_at:
            earlier = {q: point for q, point in self.folder.adversarials(attack, stored).items() if q < since}
            record = record | {"kept_at": [q for q in stored["kept_at"] if q < since] + record["kept_at"]}
            findings = replace(findings, record=record, adversarials=findings.adversarials | earlier)
        self.folder.store(findings)
        self.standings[attack][index] = _standing(record, findings.searched, findings.paid, lacks_points=False)
        self.noise = max(self.noise, findings.noise)

    def _standing(self, attack: str, record: Record) -> Standing:
        journal = self.folder.journal(attack, record["index"])
        # A replay reaches back only to where the present search took over, and nowhere in format 1.
        replayable_from = journal.searched - len(journal.steps) if journal.paid else math.inf
        lacking = [q for q in self.budgets if q < record["queries"] and q not in record["kept_at"]]
        # On a random model, only a budget that was planned for has a confirmed point.
        if record["model_is_random"] and attack in self.shared.plans and lacking and lacking[0] < replayable_from:
            raise ValueError(
                f"the model is random, and {self.folder.path} has no confirmed points at {lacking[0]} queries; "
                "report the budgets that it was run with, or choose another folder"
            )
        is_damaged = bool(record["history"]) and not self.folder.adversarials(attack, record)
        lacks_points = is_damaged or any(budget >= replayable_from for budget in lacking)
        known = 0 if is_damaged else record["queries"]
        return _standing(record, journal.searched if journal.paid else known, journal.paid or known, lacks_points)


def _standing(record: Record, searched: int, paid: int, lacks_points: bool) -> Standing:
    distance = math.inf if record["distance"] is None else record["distance"]
    status, correct, budget = Status(record["status"]), record["correct"], record["budget"]
    return Standing(status, correct, budget, distance, searched, paid, record["model_is_random"], lacks_points)
