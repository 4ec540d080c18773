"""Hard-label attacks in reduced spaces, as Foolbox attacks.

Names load on first use, so that the command starts quickly and ART users never import Foolbox.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import analysis
    from .attacks import HopSkipJumpAttack, ManifoldAttack, RaySAttack, SignOPTAttack
    from .core.fid import FID, FIDReport, FIDScore, fid
    from .core.reducers import DCT, PCA, Autoencoder, Bilinear, Reducer, Subspace, Surrogate
    from .core.registry import registered, resolve
    from .core.result import Result, SearchInterrupted, SearchWarning, Sensitivity, Status
    from .criteria import FIDCriterion
    from .evaluation import Evaluation, evaluate
    from .label_model import LabelModel
    from .reduced import Reduced

__all__ = [
    "DCT",
    "FID",
    "PCA",
    "Autoencoder",
    "Bilinear",
    "Evaluation",
    "FIDCriterion",
    "FIDReport",
    "FIDScore",
    "HopSkipJumpAttack",
    "LabelModel",
    "ManifoldAttack",
    "RaySAttack",
    "Reduced",
    "Reducer",
    "Result",
    "SearchInterrupted",
    "SearchWarning",
    "Sensitivity",
    "SignOPTAttack",
    "Status",
    "Subspace",
    "Surrogate",
    "analysis",
    "evaluate",
    "fid",
    "registered",
    "resolve",
]

_NAMES_BY_MODULE = {
    "attacks": ("HopSkipJumpAttack", "ManifoldAttack", "RaySAttack", "SignOPTAttack"),
    "core.fid": ("FID", "FIDReport", "FIDScore", "fid"),
    "core.reducers": ("DCT", "PCA", "Autoencoder", "Bilinear", "Reducer", "Subspace", "Surrogate"),
    "core.registry": ("registered", "resolve"),
    "core.result": ("Result", "SearchInterrupted", "SearchWarning", "Sensitivity", "Status"),
    "criteria": ("FIDCriterion",),
    "evaluation": ("Evaluation", "evaluate"),
    "label_model": ("LabelModel",),
    "reduced": ("Reduced",),
}


def __getattr__(name: str) -> Any:
    if name == "analysis":
        return import_module(".analysis", __name__)
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
