"""A few clean predictions, to catch a mismatch between model and data before any attack."""

import re
import traceback

from ....core.labels import check_classes
from ....core.messages import in_brief
from ....core.pictures import is_picture
from ...data.class_names import ClassNames, read_classes
from ...data.dataset import Data
from ...data.labelling import Basis, Labelling, match_classes
from ...models.victim import Victim
from .class_checks import check_alphabetical, check_names_are_given, check_numbering, check_top_folders
from .input_checks import check_labelled, check_unlabelled
from .sample import Sample

ABOUT_SHAPES = re.compile(r"\b((re)?shapes?|(?<!batch )sizes?|dimensions?|channels?|features|\dD)\b", re.IGNORECASE)
ABOUT_DEVICES = re.compile(r"same device|device type tensor|Input type.*(cuda|MPS)")


def check_setup(victim: Victim, data: Data, classes: ClassNames) -> Labelling:
    """docs/data.md gives each check, with its cost in queries."""
    given, sample = read_classes(classes), Sample(victim, data)
    _ask_first(sample)
    class_count = sample.class_count
    labelling, basis = match_classes(victim, data, given, class_count)
    labels = labelling.labels(data)
    if labels is None:
        check_unlabelled(sample)
    else:
        if class_count:
            check_classes(max(labels), class_count)
        check_labelled(sample, labels)
        if data.inner_folders and basis in (Basis.ALPHABET, Basis.NUMBERS):
            check_top_folders(sample, labels)
        if basis is Basis.ALPHABET:
            check_alphabetical(sample, labels, labelling.class_names)
        elif basis is Basis.NUMBERS:
            check_numbering(sample, labels)
        elif basis is Basis.ANSWERS:
            check_names_are_given(sample, labels, set(labelling.class_indices.values()))
    # The checks may have met more of a label function's strings.
    return match_classes(victim, data, given, class_count)[0]


def _ask_first(sample: Sample) -> None:
    try:
        sample.answer(0)
    except Exception as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_ours = frame.f_globals.get("__name__", "").startswith("foolbox_manifold.")
        if ABOUT_DEVICES.search(str(error)):
            raise ValueError(
                f"a part of the model is on another device than its inputs: {in_brief(error)}; register its "
                "tensors as buffers so that they move with it, or run it on the CPU (--device cpu)"
            ) from error
        if is_ours or isinstance(error, OSError) or not ABOUT_SHAPES.search(str(error)):
            raise
        advice = "give the shape that it takes (--shape)"
        if sample.victim.shape or not is_picture(sample.data.shape):
            advice = f"bring the arrays to {sample.victim.shape or 'the shape that it takes'}"
        raise ValueError(
            f"the model fails on an input shaped {sample.data.shape}: {in_brief(error)}; {advice}"
        ) from error
