"""Searching on the 8-bit grid, against searching in floats and rounding outward until it holds."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

import foolbox_manifold as fm
from foolbox_manifold.evaluation.victims import Victim

from . import common


def rounded_outward(victim: Victim, original: Tensor, adversarial: Tensor, label: Tensor) -> float:
    """Stretch the perturbation 2% at a time, until its nearest grid point is adversarial."""
    for step in itertools.count():
        point = ((original + (adversarial - original) * 1.02**step).clamp(0, 1) * 255).round() / 255
        if step == 500 or victim.predict(point[None]) != label:
            break
    return float(torch.dist(point, original))


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--queries", type=int, default=1000)
    parser.add_argument("--images", type=int, default=40)
    args = parser.parse_args()
    victim, images, labels = common.correct(args.model, args.data, args.images)

    def rows() -> Iterator[list[object]]:
        for name in ("manifold", "hsja", "sign-opt"):
            attacks = (fm.resolve("attack", name)(max_queries=args.queries, levels=n, seed=0) for n in (None, 256))
            free, on_grid = (attack.search(common.as_foolbox(victim), images, labels) for attack in attacks)
            rounded = [rounded_outward(victim, *row) for row in zip(images, free.adversarials, labels, strict=True)]
            held = victim.predict((on_grid.adversarials * 255).round().byte() / 255) != labels
            means = map(common.geometric_mean, (free.distances, on_grid.distances, rounded))
            yield [name, *means, f"{int(held.sum())} of {len(held)}"]

    common.print_table(["attack", "floats", "levels=256", "rounded outward", "hold as 8-bit"], rows())


if __name__ == "__main__":
    main()
