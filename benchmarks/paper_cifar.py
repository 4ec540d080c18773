"""Table 2 with Figures 3, 5 and 6 of Hard-label Manifolds: nine variants under L-infinity, and ours."""

import foolbox_manifold as fm

from . import common, variants

EPSILON = 0.031


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--fit", required=True, help="a .npz file of other images, for the autoencoder")
    parser.add_argument("--per-class", type=int, help="default: 10 at the paper's size, and 1 at the quick one")
    parser.add_argument("--fid-weights", default="pytorch-fid")
    parser.add_argument("--only", nargs="+", help="run only the variants of these names")
    args = parser.parse_args()
    full = args.size == "paper"
    budgets = [4000, 8000, 14000] if full else [400, 800]
    _, images, labels = common.correct(args.model, args.data, per_class=args.per_class or (10 if full else 1))
    attacks = {
        "RayS": "rays",
        "RayS a=2": fm.RaySAttack(level_step=2),
        "RayS b=2": fm.RaySAttack(level_sweeps=2),
        "RayS b=4": fm.RaySAttack(level_sweeps=4),
        "HSJA": "hsja",
        "BiLN+HSJA 16": "hsja+bilinear:16",
        "Sign-OPT": "sign-opt",
        "BiLN+Sign-OPT 16": "sign-opt+bilinear:16",
        "AE+Sign-OPT": f"sign-opt+{common.papers_autoencoder(args.fit, args.out)}",
        "ManifoldAttack": "manifold",
    }
    runs = variants.run_variants(
        {name: attacks[name] for name in args.only or attacks},
        args.out,
        *(args.model, images, labels),
        norm="linf",
        queries=[budgets[0] // 4, *budgets],
        epsilons=EPSILON,
        fid_weights=args.fid_weights,
    )
    variants.tabulate(runs, budgets)
    variants.plot(runs, args.out / "curves.png")


if __name__ == "__main__":
    main()
