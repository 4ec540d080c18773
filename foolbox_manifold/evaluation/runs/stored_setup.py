"""What is found out about model and data before the first attack, and kept for every later call."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from ..data.dataset import Data
from ..data.labelling import Labelling
from ..models.victim import Victim
from .preflight import check_setup
from .targets import Targeting, TargetRequest, choose_targets


@dataclass(frozen=True)
class Setup:
    """The labels and the targets.

    Attributes:
        spoken: The strings that a label function had given or been told, in the order that numbered them.
    """

    labelling: Labelling
    spoken: list[str]
    targeting: Targeting | None

    @classmethod
    def find(cls, victim: Victim, data: Data, classes: Any, targets: TargetRequest | None) -> Setup:
        labelling = check_setup(victim, data, classes)
        targeting = choose_targets(targets, victim, data, labelling) if targets else None
        return cls(labelling, victim.label_model.classes if victim.label_model else [], targeting)

    @classmethod
    def from_stored(cls, fields: dict[str, Any], victim: Victim) -> Setup:
        """A label function numbers its strings as it meets them, so the stored numbers may need translating."""
        labelling, spoken = Labelling(**fields["labelling"]), fields["spoken"]
        targeting = fields["targeting"] and Targeting(**fields["targeting"])
        if spoken and victim.label_model:
            numbers = victim.label_model.encode(spoken).tolist()
            indices = {name: numbers[index] for name, index in labelling.class_indices.items()}
            labelling = replace(labelling, class_indices=indices)
            targeting = targeting and targeting.renumbered(numbers)
        return cls(labelling, spoken, targeting)

    def stored(self) -> dict[str, Any]:
        return asdict(self)
