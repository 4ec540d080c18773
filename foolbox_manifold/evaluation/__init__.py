"""One call that attacks a model with several attacks, and reports its robustness."""

from .run import evaluate
from .summary import Evaluation

__all__ = ["Evaluation", "evaluate"]
