"""One image's record under one attack. docs/runs.md gives its fields."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ....core.engine.noise import Noise
from ....core.status import Status

type Record = dict[str, Any]
CLASS_FIELDS = ("label", "prediction", "target", "fooled_into")


@dataclass(frozen=True)
class Findings:
    """What a job hands over for one image, when it has finished and at checkpoints before that.

    Attributes:
        adversarials: The best point at each budget that has one.
        png: A picture that was read back and still fooled the model.
        journal: The part of the image's journal that the job could not write itself.
        searched: As the journal has it now, and `paid` likewise.
        took_over_at: The query count at which this search went on from an earlier one's best point, or 0.
    """

    attack: str
    index: int
    record: Record
    adversarials: dict[int, Tensor]
    png: bytes | None = None
    journal: bytes = b""
    searched: int = 0
    paid: int = 0
    took_over_at: int = 0
    noise: Noise = Noise.NONE


def blank_record(index: int) -> Record:
    """That of an image which the run has not reached."""
    return {
        "index": index,
        "name": f"image {index}",
        "status": Status.INTERRUPTED.value,
        "error": "",
        "correct": None,
        **dict.fromkeys([*CLASS_FIELDS, *(f"{field}_name" for field in CLASS_FIELDS)]),
        "budget": 0,
        "kept_at": [],
        "queries": 0,
        "distance": None,
        "png_distance": None,
        "history": [],
        "model_is_random": False,
        "model_rounds": False,
        "details": {},
    }


def from_format_1(record: Record) -> Record:
    """Format 1 kept no predictions and no class names, and held finished images only."""
    if missing := {"name", "error", "queries", "distance", "history", "model_is_random"} - record.keys():
        raise KeyError(missing)
    correct = Status(record["status"]) is not Status.ALREADY_ADVERSARIAL
    return {
        **blank_record(record["index"]),
        **record,
        "correct": correct,
        "prediction": record["label"] if correct else None,
        "budget": record["settings"]["budgets"][-1],
        "kept_at": record["settings"]["budgets"],
        # Its sensitivity does not tell a measurement from the prior.
        "details": {"steps": record["details"]["steps"]},
    }
