"""Tramèr et al.'s measurements between two models: adversarial subspaces, transfer and boundary distances."""

import numpy as np

from foolbox_manifold import analysis

from . import common


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--other", required=True, help="the model to transfer to")
    parser.add_argument("--epsilon", type=float, default=1.0, help="the L2 length of a step (default: 1)")
    parser.add_argument("--images", type=int, help="default: 100 at the paper's size, and 10 at the quick one")
    args = parser.parse_args()
    victim, data, data_labels = common.load(args.model, args.data)
    second = common.load_victim(args.other, common.ModelOptions(), data)
    both = (common.predict(victim, data) == data_labels) & (common.predict(second, data) == data_labels)
    count = args.images or (100 if args.size == "paper" else 10)
    images, labels, bounds = data[both][:count], data_labels[both][:count], victim.value_range
    model, other = common.network(args.model), common.network(args.other)

    def subspaces(method: str, most: int) -> list[object]:
        found = [
            analysis.adversarial_subspace(
                model, x, int(y), args.epsilon, other=other, method=method, most=most, bounds=bounds
            )
            for x, y in zip(images, labels, strict=True)
        ]
        return [f"{method}, up to {most}", *np.mean([[each.dimension, each.transferred] for each in found], 0)]

    methods = {"gaas": 200, "saliency": 200, "second-order": 5}
    common.print_table(
        ["construction", "mean dimension", "of which transfer"], map(subspaces, methods, methods.values(), strict=True)
    )
    directions = {
        "legitimate": analysis.legitimate_directions(images, labels, data, data_labels),
        "adversarial": analysis.adversarial_directions(model, images, labels),
        "random": analysis.random_directions(model, images, bounds=bounds),
    }

    def distances(kind: str) -> list[object]:
        near = [analysis.minimum_distance(each, images, directions[kind], bounds=bounds) for each in (model, other)]
        gaps = analysis.inter_boundary_distance(model, other, images, directions[kind], bounds=bounds)
        return [kind, *map(np.nanmedian, [*near, gaps])]

    print()
    common.print_table(
        ["direction", "median distance", "in the other model", "between them"], map(distances, directions)
    )


if __name__ == "__main__":
    main()
