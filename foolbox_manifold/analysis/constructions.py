"""Sets of orthogonal directions that raise a model's loss (Tramèr et al., 2017). Each returns flat rows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import linprog
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..core.arrays import like, to_torch
from ..core.checks import check_count
from ..core.norms import unit_rows
from .white_box import WhiteBox

ASCENT_STEPS = 8
DIFFERENCE_STEP = 0.1  # as a share of epsilon
MOST_PROGRAM_ENTRIES = 5_000_000


def gaas(gradient: Any, alpha: float) -> Any:
    """The gradient-aligned adversarial subspace: min(⌊1/α²⌋, d) orthonormal rows, each with a cosine of
    at least `alpha` to the gradient. No larger set exists."""
    if not 0 < alpha <= 1:
        raise ValueError(f"alpha is a cosine, above 0 and at most 1; got {alpha}")
    flat = _checked(gradient)
    count = min(math.floor(1 / alpha**2 + 1e-9), len(flat))
    # Dense companions, since single pixels would run into the bounds.
    companions = torch.randn(len(flat), count - 1, generator=torch.Generator().manual_seed(0)).to(flat.device)
    basis = _frame(torch.column_stack([flat.double(), companions.double()]))
    rotation = _frame(torch.ones(count, count).tril().to(basis))
    return like(gradient, (rotation @ basis.T).to(flat.dtype))


def saliency_partition(gradient: Any, count: int) -> Any:
    """The gradient, with its features dealt by size into `count` rows that share none."""
    check_count("count", count)
    flat = _checked(gradient)
    order = flat.abs().argsort(descending=True, stable=True)
    rows = flat.new_zeros(min(count, int(flat.count_nonzero())), len(flat))
    rows[torch.arange(len(flat), device=flat.device) % len(rows), order] = flat[order]
    return like(gradient, unit_rows(rows))


def second_order(model: Any, x: Any, label: int, epsilon: float, count: int) -> Any:
    """Each row maximises the loss's quadratic model at length `epsilon`, at right angles to the earlier ones."""
    check_count("count", count)
    box, point = WhiteBox(model), to_torch(x)

    def gradients(offsets: Tensor) -> Tensor:
        labels = torch.full((len(offsets),), int(label))
        return box.loss_gradient(point + offsets.view(-1, *point.shape), labels).flatten(1)

    (gradient,) = gradients(point.new_zeros(1, point.numel()))
    guesses = torch.randn(min(count, len(gradient)), len(gradient), generator=torch.Generator().manual_seed(0))
    rows = gradient.new_empty(0, len(gradient))
    for guess in guesses.to(gradient):
        row = unit_rows(_apart(unit_rows(gradient) + 0.1 * unit_rows(guess), rows))
        for _ in range(ASCENT_STEPS):
            ahead, behind = gradients(DIFFERENCE_STEP * epsilon * torch.stack([row, -row]))
            ascent = _apart(gradient + (ahead - behind) / (2 * DIFFERENCE_STEP), rows)
            row = unit_rows(_apart(unit_rows(ascent) + 0.5 * row, rows))
        rows = torch.cat([rows, row[None]])
    return like(x, rows)


def linear_region(model: Callable[[Tensor], Tensor], x: Tensor, label: int, epsilon: float, count: int) -> Tensor:
    """Each row solves a linear program: raise the loss most without switching any ReLU, with every value
    within `epsilon`, at right angles to the earlier rows. It ends early once no row raises the loss.

    It needs a small torch model: the program has a dense row for each ReLU unit.
    """
    check_count("count", count)

    def activations(flat: Tensor) -> Tensor:
        with _ReluInputs() as recorder:
            model(flat.view(1, *x.shape))
        return torch.cat([flat[:0], *recorder.inputs])

    values = activations(x.flatten()).detach()
    if len(values) * x.numel() > MOST_PROGRAM_ENTRIES:
        raise ValueError(
            f"{len(values):,} ReLU units by {x.numel():,} features is past the limit of {MOST_PROGRAM_ENTRIES:,} "
            "entries; use gaas"
        )
    slopes = torch.func.jacfwd(activations)(x.flatten()).detach() * -values.sign()[:, None]
    gain = unit_rows(_checked(WhiteBox(model).loss_gradient(x[None], torch.tensor([label])))).cpu().numpy()
    rows = np.empty((0, x.numel()))
    while len(rows) < count:
        region = slopes.cpu().numpy(), values.abs().cpu().numpy()
        solution = linprog(-gain, *region, rows, np.zeros(len(rows)), (-epsilon, epsilon))
        if not solution.success or -solution.fun < 1e-6 * epsilon:
            break
        rows = np.vstack([rows, solution.x / np.linalg.norm(solution.x)])
    return torch.from_numpy(rows).to(x)


class _ReluInputs(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.inputs: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in ("relu", "relu_"):
            self.inputs.append(args[0].flatten().clone())
        return func(*args, **kwargs or {})


def _checked(gradient: Any) -> Tensor:
    flat = to_torch(gradient).flatten()
    if not flat.isfinite().all() or not flat.any():
        raise ValueError("the gradient must be finite and not zero")
    return flat / flat.abs().max()


def _frame(columns: Tensor) -> Tensor:
    """Orthonormal columns, of which the first points along the first one given."""
    frame, triangle = torch.linalg.qr(columns)
    oriented: Tensor = frame * triangle[0, 0].sign()
    return oriented


def _apart(vector: Tensor, rows: Tensor) -> Tensor:
    return vector - (rows @ vector) @ rows
