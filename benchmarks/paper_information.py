"""Figure 2 of Hard-label Manifolds: mutual information against dimension. It needs no model."""

import numpy as np

from foolbox_manifold.analysis import mutual_information, sample_count

from . import common

EPSILONS = (0, 0.125, 0.25)
C2 = (1, 5, 10, 15)
SHOWN = (1, 10, 100, 1000)


def main() -> None:
    args = common.parser(__doc__, data=False).parse_args()
    dimensions = np.unique(np.geomspace(1, 1000, 200 if args.size == "paper" else 20).round()).astype(int).tolist()

    def curve(epsilon: float, c2: float, at: list[int] | tuple[int, ...]) -> list[float]:
        return [mutual_information(d, sample_count(d, epsilon, c2)) for d in at]

    figure, (row,) = common.panels(1, len(C2))
    for axes, c2 in zip(row, C2, strict=True):
        for epsilon in EPSILONS:
            axes.semilogx(dimensions, curve(epsilon, c2, dimensions), label=f"ε = {epsilon}")
        axes.semilogx(dimensions, [mutual_information(d) for d in dimensions], "k:", label="the integral")
        axes.set(title=f"c₂ = {c2}", xlabel="dimension", ylabel="nats")
    row[0].legend(frameon=False)
    rows = [[f"c₂ = 15, ε = {epsilon}", *curve(epsilon, 15, SHOWN)] for epsilon in EPSILONS]
    common.print_table(["", *(f"d = {d}" for d in SHOWN)], [*rows, ["the integral", *map(mutual_information, SHOWN)]])
    common.save(figure, args.out / "information.png")


if __name__ == "__main__":
    main()
