"""Wall time of a whole evaluation with each feature, in Python and through the command, beside the bare model."""

import contextlib
import io
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import foolbox_manifold as fm
from foolbox_manifold import cli
from foolbox_manifold.core.devices import best_device
from foolbox_manifold.core.pictures import to_png

from . import common
from .stopwatch import BareModel, Stopwatch

timed_model: Stopwatch
"""What `--model benchmarks.features:timed_model` loads."""


def write_table(images: torch.Tensor, labels: torch.Tensor, folder: Path) -> Path:
    for number, image in enumerate(images):
        (folder / f"{number}.png").write_bytes(to_png(image * 255))
    table = pd.DataFrame({"path": [f"{number}.png" for number in range(len(images))], "label": labels.numpy()})
    table.to_csv(folder / "data.csv", index=False)
    return folder / "data.csv"


def rows(network: torch.nn.Module, images: Any, labels: Any, queries: int, scratch: Path) -> Iterator[list[object]]:
    import benchmarks.features

    watch = benchmarks.features.timed_model = Stopwatch(network)
    bare = BareModel(watch.to(best_device()), images.to(best_device()))
    folders = (scratch / f"run-{number}" for number in itertools.count())
    np.savez(scratch / "data.npz", x=images.numpy(), y=labels.numpy())

    def in_python(**settings: Any) -> Any:
        return fm.evaluate(watch, images, labels, **{"queries": queries, "verbose": False, **settings})

    def by_command(data: Path, *options: str) -> None:
        words = ["evaluate", "--model", "benchmarks.features:timed_model", "--data", str(data), *options]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert cli.main([*words, "--queries", str(queries), "--out", str(next(folders))]) == 0

    in_python(queries=20, out=next(folders))  # loads what every later run shares
    first = next(folders)
    total = {"norm": "linf", "epsilons": "2/255", "queries": None, "total_queries": queries * len(images)}
    runs = {
        "Python, no folder": in_python,
        "Python, with the journal and the report": partial(in_python, out=first),
        "The same under L∞": partial(in_python, norm="linf", out=next(folders)),
        "A total budget": partial(in_python, out=next(folders), **total),
        "Targeted": partial(in_python, targets="next", out=next(folders)),
        "The command, from a .npz file": partial(by_command, scratch / "data.npz"),
        "The command, from a CSV file": partial(by_command, write_table(images, labels, scratch)),
        "The command, with --white-box": partial(by_command, scratch / "data.npz", "--white-box"),
    }
    for name, run in runs.items():
        timing = bare.beside(run)
        yield [name, timing.seconds, f"{timing.share_outside:.0%}", timing.times_bare]
    for name, run in {
        "Replaying the run for another budget": partial(in_python, queries=[queries // 3, queries], out=first),
        "Opening the finished run again": partial(in_python, out=first),
        "Comparing it with itself": partial(fm.compare, {"a": first, "b": first}, out=scratch / "both.html"),
    }.items():
        began = time.perf_counter()
        run()
        yield [name, time.perf_counter() - began, "", ""]


def main() -> None:
    parser = common.parser(__doc__, sizes=False)
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--queries", type=int, default=1000)
    args = parser.parse_args()
    _, images, labels = common.correct(args.model, args.data, args.images)
    with tempfile.TemporaryDirectory() as scratch:
        table = rows(common.network(args.model), images, labels, args.queries, Path(scratch))
        common.print_table(["run", "seconds", "outside the model", "time a query / bare"], table)


if __name__ == "__main__":
    main()
