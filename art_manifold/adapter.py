"""What all our ART attacks share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from art import config
from art.attacks.attack import EvasionAttack
from art.estimators.classification import ClassifierMixin
from art.estimators.estimator import BaseEstimator
from numpy.typing import NDArray

from foolbox_manifold.core.algorithms import Algorithm
from foolbox_manifold.core.arrays import is_8_bit
from foolbox_manifold.core.art_classifiers import (
    cuda_device_of,
    declared_channels_last,
    is_accelerated,
    is_black_box,
    label_indices,
    predict_labels,
)
from foolbox_manifold.core.checks import check_choice, refuse_keywords
from foolbox_manifold.core.engine import Plan, Task, label_oracle, search
from foolbox_manifold.core.norms import Norm
from foolbox_manifold.core.reducers import ReducerLike, as_reducers
from foolbox_manifold.core.result import Result

CALL_KEYWORDS = ("mask", "x_adv_init", "x_init", "resume", "early_stop", "keep_at")


class HardLabelAttack(EvasionAttack):
    """The base class of our ART attacks. All of them take these settings.

    Args:
        estimator: Any ART classifier. Its defences run on every query, as in `predict`.
        targeted: Whether `y` holds the classes to reach, not the true ones.
        norm: 2, or "inf" or `np.inf`.
        reducer: The space to search: a `Reducer`, or a name such as "bilinear:16".
        max_queries: The most inputs that the model is shown for each image, whatever they are for.
        seed: Makes every call repeatable.
        batch_size: The most inputs in one model call. By default it suits the input size.
        levels: Keeps every query on a grid of this many values between the bounds: 256 for 8-bit images.
            That is the default for a `BlackBoxClassifier` whose inputs are whole numbers in 0..255, and 0 means
            no grid.
        verbose: Whether to show a progress bar.
    """

    # art.metrics sets `minimal` on every attack. Ours always minimise.
    attack_params = [
        *("targeted", "norm", "reducer", "max_queries", "seed", "batch_size", "levels", "verbose", "minimal")
    ]
    _estimator_requirements = (BaseEstimator, ClassifierMixin)

    def __init__(
        self,
        estimator: Any,
        targeted: bool,
        norm: float | str,
        reducer: ReducerLike,
        max_queries: int | None,
        seed: int | None,
        batch_size: int | None,
        levels: int | None,
        verbose: bool,
    ) -> None:
        super().__init__(estimator=estimator)
        self.targeted, self.norm, self.reducer, self.max_queries = targeted, norm, reducer, max_queries
        self.seed, self.batch_size, self.levels, self.verbose = seed, batch_size, levels, verbose
        self._check_params()

    @abstractmethod
    def _algorithm(self) -> Algorithm: ...

    def _check_params(self) -> None:
        check_choice("targeted", self.targeted, (False, True))
        self.plan()

    def plan(self) -> Plan:
        """The settings as they stand, checked, in the form that the engine takes."""
        return Plan(
            self._algorithm(),
            Norm.parse(self.norm),
            as_reducers(self.reducer),
            self.max_queries,
            self.seed,
            self.batch_size,
            self.levels,
            self.verbose,
        )

    def generate(self, x: NDArray[Any], y: NDArray[Any] | None = None, **kwargs: Any) -> NDArray[Any]:
        """ART's entry point: the adversarials of `search`."""
        refuse_keywords(kwargs, CALL_KEYWORDS)
        adversarials: NDArray[Any] = self.search(x, y, **kwargs).adversarials
        return adversarials

    def search(
        self,
        x: NDArray[Any],
        y: NDArray[Any] | None = None,
        *,
        mask: NDArray[Any] | None = None,
        x_adv_init: NDArray[Any] | None = None,
        x_init: NDArray[Any] | None = None,
        resume: bool = False,
        early_stop: float | None = None,
        keep_at: Sequence[int] = (),
    ) -> Result:
        """Attack a batch, and return the whole record.

        Args:
            x: A batch within `clip_values`. Where the estimator has none, the range of `x` serves.
            y: Labels, as indices, one-hot, or values of a scikit-learn model's `classes_`.
                By default the model's predictions.
            mask: Zero where a value must not change. It broadcasts to `x`.
            x_adv_init: A starting point for each input. One that is not adversarial is passed over.
            x_init: Any number of candidate starting points. A targeted run with none tries the other inputs.
            resume: For HopSkipJump: go on from the step count of the last call.
            early_stop: A distance that is close enough. An image stops once it gets there.
            keep_at: Budgets at which to keep the adversarials, for `Result.adversarials_at`.

        Raises:
            SearchInterrupted: On an error during the search, or on Ctrl-C. It holds the best so far.
        """
        estimator, inputs = self.estimator, np.asarray(x, dtype=config.ART_NUMPY_DTYPE)
        if y is None and self.targeted:
            raise ValueError("a targeted attack needs the target classes as y")
        labels = [] if y is None else label_indices(estimator, y, len(inputs)).tolist()
        task = Task(
            inputs,
            _range_of(inputs) if estimator.clip_values is None else tuple(estimator.clip_values),
            label_oracle(partial(predict_labels, estimator), dict(enumerate(labels)), self.targeted),
            targeted=self.targeted,
            channels_last=declared_channels_last(estimator),
            mask=mask,
            starting_points=x_adv_init,
            pool=x_init,
            threshold=early_stop,
            keep_at=keep_at,
            accelerated=is_accelerated(estimator),
            device=cuda_device_of(estimator),
        )
        plan = self.plan()
        if is_black_box(estimator) and plan.levels is None and is_8_bit(inputs, task.bounds):
            plan = replace(plan, levels=256)
        return self._search(plan, task, resume)

    def _search(self, plan: Plan, task: Task, resume: bool) -> Result:
        return search(plan, task)


def _range_of(inputs: NDArray[Any]) -> tuple[float, float]:
    finite = inputs[np.isfinite(inputs)]
    if not finite.size:
        return 0, 1
    if finite.min() == finite.max():
        raise ValueError("the inputs are constant, so they give no range to search; set clip_values")
    return finite.min(), finite.max()
