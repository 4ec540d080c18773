"""Wall time of every attack and reducer, against the bare model and the stock attacks in the same run."""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import foolbox
import numpy as np
import torch
from art.attacks import evasion
from art.estimators.classification import PyTorchClassifier
from torch import Tensor

import foolbox_manifold as fm

from . import common
from .stopwatch import BareModel, Stopwatch

ATTACKS = ("manifold", "hsja", "sign-opt", "rays", "cgba", "adba", "seri")
STOCK = ("Foolbox HSJA", "ART HopSkipJump", "ART Sign-OPT")


class Spent(Exception):
    pass


class Lookout:
    """Notes when each closer adversarial was found, and stops an attack that has no budget of its own."""

    def __init__(self, stopwatch: Stopwatch, original: Tensor, label: int, limit: float = math.inf) -> None:
        self._stopwatch, self._original, self._label, self._limit = stopwatch, original, label, limit
        self.found = [(0.0, math.inf)]
        stopwatch.watch = self
        stopwatch.reset()

    def __call__(self, points: Tensor, labels: Tensor) -> None:
        if (fooled := labels != self._label).any():
            distance = float((points[fooled] - self._original).flatten(1).norm(dim=1).min())
            self.found.append((time.perf_counter() - self._stopwatch.began, min(distance, self.found[-1][1])))
        if self._stopwatch.queries >= self._limit:
            raise Spent


class Bench:
    def __init__(self, model: str, data: str) -> None:
        victim, self.images, self.labels = common.correct(model, data)
        self.images = self.images.to(victim.device)
        self.watch = Stopwatch(common.network(model))
        self.foolbox = foolbox.PyTorchModel(self.watch, (0, 1), victim.device)
        classes = self.watch(self.images[:1]).shape[1]
        self.art = PyTorchClassifier(
            self.watch, torch.nn.CrossEntropyLoss(), self.images.shape[1:], classes, clip_values=(0, 1)
        )
        self.bare = BareModel(self.watch, self.images)

    def ours(self, interface: str, name: str, reducer: Any, rows: slice, queries: int) -> None:
        x, y = self.images[rows], self.labels[rows]
        settings = {"reducer": reducer, "max_queries": queries, "seed": 0, "verbose": False}
        if interface == "ART":
            fm.resolve("ART attack", name)(self.art, **settings).generate(x.cpu().numpy(), y.numpy())
        else:
            fm.resolve("attack", name)(**settings).run(self.foolbox, x, y.to(x.device))

    def stock(self, name: str, row: int, queries: int) -> Lookout:
        lookout = Lookout(self.watch, self.images[row], int(self.labels[row]), queries)
        x, y = self.images[row, None], self.labels[row, None]
        with suppress(Spent, ValueError):
            if name == "Foolbox HSJA":
                foolbox.attacks.HopSkipJumpAttack().run(self.foolbox, x, y.to(x.device))
            else:
                kind = evasion.HopSkipJump if name == "ART HopSkipJump" else evasion.SignOPTAttack
                kind(self.art, targeted=False, verbose=False).generate(x.cpu().numpy())
        return lookout

    def stock_in_batches(self, rows: slice, queries: int) -> None:
        """Foolbox's HopSkipJump moves all its images in step, and gives up on all if one has no start."""
        x, y = self.images[rows], self.labels[rows]

        def stop_at_budget(*_: Tensor) -> None:
            if self.watch.queries >= queries * len(x):
                raise Spent

        self.watch.watch, starts = stop_at_budget, x[common.next_of_another_class(y)]
        with suppress(Spent):
            foolbox.attacks.HopSkipJumpAttack().run(self.foolbox, x, y.to(x.device), starting_points=starts)

    def timed(self, run: Callable[[], object]) -> list[object]:
        timing = self.bare.beside(run)
        return [f"{timing.share_outside:.0%}", timing.times_bare, timing.queries_a_call]

    def race(self, name: str, count: int, queries: int) -> float:
        """Our wall time to each image's final distance under a stock attack, as a share of its own."""
        theirs = ours = 0.0
        for row in range(count):
            goal = self.stock(name, row, queries).found[-1][1]
            seconds = time.perf_counter() - self.watch.began
            if goal < math.inf:
                found = Lookout(self.watch, self.images[row], int(self.labels[row])).found
                attack = fm.ManifoldAttack(max_queries=2 * queries, seed=row)
                attack.run(self.foolbox, self.images[row, None], self.labels[row, None], early_stop=goal)
                ours += next((at for at, distance in found if distance <= goal), found[-1][0])
                theirs += seconds
        return ours / theirs


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--attack", action="append", help="default: all of ours")
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--queries", type=int, default=400, help="for each of many images; one image gets 5 times that")
    parser.add_argument("--race", type=int, default=6, help="images for the race to a stock attack's distortion")
    parser.add_argument("--reducers", action="store_true", help="time every reducer too")
    parser.add_argument("--only-race", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", fm.SearchWarning)
    bench = Bench(args.model, args.data)
    bare, threads = bench.bare.seconds_a_query(), torch.get_num_threads()
    print(f"Bare model: {bare * 1e3:.3g} ms a query in batches of {len(bench.bare.batch)}, on {threads} threads\n")
    spare = bench.images[args.images :]

    def rows() -> Iterator[list[object]]:
        reducers: dict[str, Any] = {}
        if args.reducers:
            reducers = {"bilinear": "bilinear:16", "DCT": "dct:8", "PCA": fm.PCA.fit(spare, min(len(spare) - 1, 100))}
            reducers["autoencoder"] = fm.Autoencoder.fit(spare, steps=30, batch_size=4, verbose=False)
        cases = [(interface, "none", args.images) for interface in ("Foolbox", "ART")]
        cases += [("Foolbox", "none", 1), *(("Foolbox", reducer, args.images) for reducer in reducers)]
        for name in args.attack or ATTACKS:
            for interface, reducer, count in cases:
                queries = args.queries * (5 if count == 1 else 1)
                run = partial(bench.ours, interface, name, reducers.get(reducer), slice(count), queries)
                yield [name, interface, reducer, count, *bench.timed(run)]
        batched = partial(bench.stock_in_batches, slice(args.images), args.queries)
        yield [STOCK[0], "stock", "none", args.images, *bench.timed(batched)]
        for name in STOCK:
            yield [name, "stock", "none", 1, *bench.timed(partial(bench.stock, name, 0, 5 * args.queries))]

    if not args.only_race:
        header = [
            "attack",
            "through",
            "reducer",
            "images",
            "outside the model",
            "time a query / bare",
            "queries a call",
        ]
        common.print_table(header, rows())
    if args.race:
        np.random.seed(0)
        torch.manual_seed(0)
        print()
        races = ([name, bench.race(name, args.race, 4000)] for name in STOCK)
        common.print_table(["stock attack at 4,000 queries", "our share of its wall time"], races)


if __name__ == "__main__":
    main()
