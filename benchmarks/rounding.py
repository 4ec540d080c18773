"""What coarse arithmetic costs an attack, and whether its results hold in other batches."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import foolbox
import torch
from torch import Tensor, nn

import foolbox_manifold as fm

from . import common

TF32_BITS = 11  # with the leading one


class Cast(nn.Module):
    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network.to(dtype), dtype
        self.eval()

    def forward(self, points: Tensor) -> Tensor:
        return self.network(points.to(self.dtype)).float()


def like_tf32(network: nn.Module) -> nn.Module:
    """For a CPU: convolutions read eleven bits, of inputs whose last bit depends on the size of the batch."""

    def rounded(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        mantissa, exponent = torch.frexp(inputs[0] * (1 + len(inputs[0]) % 3 * torch.finfo().eps))
        return torch.ldexp((mantissa * 2**TF32_BITS).round(), exponent - TF32_BITS)

    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.register_forward_pre_hook(rounded)
    return network


def without_tf32(network: nn.Module) -> nn.Module:
    def allow_tf32(allowed: bool, *_: object) -> None:
        torch.backends.cudnn.allow_tf32 = allowed

    network.register_forward_pre_hook(partial(allow_tf32, False))
    network.register_forward_hook(partial(allow_tf32, True))
    return network


PRECISIONS: dict[str, dict[str, Callable[[nn.Module], nn.Module]]] = {
    "cpu": {
        "float32": lambda network: network,
        "TF32, imitated": like_tf32,
        "bfloat16": partial(Cast, dtype=torch.bfloat16),
        "int8, dynamic": lambda network: torch.ao.quantization.quantize_dynamic(network, {nn.Linear}),
    },
    "cuda": {
        "float32": without_tf32,
        "TF32": lambda network: network,
        "float16": partial(Cast, dtype=torch.float16),
        "bfloat16": partial(Cast, dtype=torch.bfloat16),
    },
}


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--attack", default="manifold")
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--queries", type=int, default=1000)
    args = parser.parse_args()
    _, images, labels = common.correct(args.model, args.data, args.images)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network, images, labels = (each.to(device) for each in (common.network(args.model), images, labels))

    def rows() -> Iterator[list[object]]:
        exact = None
        for name, convert in PRECISIONS[device].items():
            model = foolbox.PyTorchModel(convert(copy.deepcopy(network)), (0, 1), device)
            attack = fm.resolve("attack", args.attack)(max_queries=args.queries, seed=0)
            result = attack.search(model, images, labels)
            exact = result.distances if exact is None else exact
            both = result.distances * exact > 0
            answers = [torch.cat([model(part) for part in result.adversarials.split(size)]) for size in (1, 2, 5, 64)]
            held = (torch.stack(answers).argmax(2) != labels).all(0)
            ratio = common.geometric_mean(result.distances[both] / exact[both])
            yield [name, ratio, f"{int(held.sum())} of {len(held)}", "yes" if result.model_is_random else "no"]

    common.print_table(["arithmetic", "distortion / float32's", "hold in every batch", "taken for random"], rows())


if __name__ == "__main__":
    main()
