"""What each part of ManifoldAttack is worth, and what a poor reducer costs."""

from collections.abc import Iterator
from dataclasses import replace

import foolbox_manifold as fm
from foolbox_manifold.core.algorithms import Algorithm, Manifold

from . import common

PARTS = {
    "no pattern opening": "patterns",
    "no windows": "windows",
    "no mirrored noise": "mirrored",
    "no probes led by the image or the offset": "image_led",
    "no learning of yields": "learning",
}


class Ablated(fm.ManifoldAttack):
    algorithm = Manifold()

    def _algorithm(self) -> Algorithm:
        return self.algorithm


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--images", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0, help="leave out this many images first")
    parser.add_argument("--poor", default="dct:2", help="a reducer that does not suit the model")
    args = parser.parse_args()
    victim, images, labels = common.correct(args.model, args.data, args.skip + args.images)

    def row(name: str, algorithm: Manifold, reducer: str | None = None) -> Iterator[object]:
        yield name
        for norm in ("l2", "linf"):
            attack = Ablated(constraint=norm, reducer=reducer, max_queries=args.queries, seed=0)
            attack.algorithm = algorithm
            result = attack.search(common.as_foolbox(victim), images[args.skip :], labels[args.skip :])
            yield common.geometric_mean(result.distances) * (1 if norm == "l2" else 255)

    rows = [row("whole attack", Manifold())]
    rows += [row(name, replace(Manifold(), **{switch: False})) for name, switch in PARTS.items()]
    common.print_table(["", "L2", "L∞ × 255"], map(list, [*rows, row(f"with {args.poor}", Manifold(), args.poor)]))


if __name__ == "__main__":
    main()
