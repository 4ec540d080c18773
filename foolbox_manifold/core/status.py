"""How the search on an image can end."""

from enum import StrEnum


class Status(StrEnum):
    """Why the search on an image ended. Members compare equal to their text."""

    ALREADY_ADVERSARIAL = "already adversarial"
    ABSTAINED = "abstained"
    SKIPPED = "skipped"
    NO_START_FOUND = "no start found"
    BUDGET_SPENT = "budget spent"
    THRESHOLD_REACHED = "threshold reached"
    CONVERGED = "converged"
    UNCONFIRMED = "unconfirmed"
    REJECTED = "rejected"
    CRASHED = "crashed"
    INTERRUPTED = "interrupted"


class SearchWarning(UserWarning):
    """The figures may overstate the model's robustness, or rest on a mistake in the inputs."""
