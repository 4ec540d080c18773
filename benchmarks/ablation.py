"""What each part of ManifoldAttack is worth, and what a poor reducer costs."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

import foolbox

import foolbox_manifold as fm
from foolbox_manifold.core.algorithms import Algorithm, Manifold

from . import common

PARTS = [field.name for field in fields(Manifold)]


class Ablated(fm.ManifoldAttack):
    algorithm = Manifold()

    def _algorithm(self) -> Algorithm:
        return self.algorithm


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0, help="leave out this many images first")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--norm", action="append", help="default: l2 and linf")
    parser.add_argument("--without", action="append", choices=PARTS, help="default: each part in turn")
    parser.add_argument("--targeted", action="store_true", help="start from the next image of another class")
    parser.add_argument("--poor", help="a reducer that does not suit the model, such as dct:2")
    args = parser.parse_args()
    victim, images, labels = common.correct(args.model, args.data, args.skip + args.images)
    images, labels, norms = images[args.skip :], labels[args.skip :], args.norm or ["l2", "linf"]
    criterion: foolbox.Criterion = foolbox.Misclassification(labels)
    starts = None
    if args.targeted:
        others = common.next_of_another_class(labels)
        criterion, starts = foolbox.TargetedMisclassification(labels[others]), images[others]

    def distortion(algorithm: Manifold, reducer: str | None, norm: str, seed: int) -> Any:
        attack = Ablated(constraint=norm, reducer=reducer, max_queries=args.queries, seed=seed, levels=0)
        attack.algorithm = algorithm
        result = attack.search(common.as_foolbox(victim), images, criterion, starting_points=starts)
        return common.geometric_mean(result.distances) * (1 if norm == "l2" else 255)

    def row(name: str, algorithm: Manifold, reducer: str | None = None) -> Iterator[object]:
        yield name
        for norm in norms:
            yield common.geometric_mean([distortion(algorithm, reducer, norm, seed) for seed in range(args.seeds)])

    rows = [row("whole attack", Manifold())]
    rows += [row(f"no {part}", replace(Manifold(), **{part: False})) for part in args.without or PARTS]
    rows += [row(f"with {args.poor}", Manifold(), args.poor)] if args.poor else []
    common.print_table(["", *norms], map(list, rows))


if __name__ == "__main__":
    main()
