"""`make benchmark`, on a model of the user's own."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import foolbox_manifold as fm
from benchmarks import queries

from .models import Linear

MODEL = "tests.models:linear_module"


@pytest.fixture
def data(tmp_path):
    x, y = Linear().data(3)
    y[0] = (y[0] + 1) % 4
    np.savez(path := tmp_path / "my data.npz", x=x, y=y)
    return path


def tables(out):
    blocks = [block for block in (out / "table.md").read_text(encoding="utf-8").split("\n\n") if block.startswith("|")]
    rows = [[line.strip("| ").split(" | ") for line in block.splitlines()] for block in blocks]
    return [{int(row[0]): dict(zip(header, row, strict=True)) for row in body} for header, _, *body in rows]


def test_make_benchmark_writes_the_table_and_resumes(data, tmp_path, monkeypatch):
    out = tmp_path / "my runs"
    variables = [f"MODEL={MODEL}", f"DATA={data}", f"OUT={out}", "ARGS=--queries 100 200 --device cpu"]
    make = ["make", "--dry-run", "--silent", "--old-file=.venv/.dev", "benchmark", *variables]
    recipe = subprocess.check_output(make, cwd=Path(__file__).parents[1], text=True)
    _, _, module, *arguments = shlex.split(recipe.replace("\\\n", ""))
    assert module == queries.__name__

    queries.main(arguments)
    l2, linf = written = tables(out)
    assert (out / "curves.png").exists()
    assert "over 2 correctly classified images" in (out / "table.md").read_text(encoding="utf-8")
    for table, norm, attack, unit in [(l2, "l2", "seri", 1), (linf, "linf", "adba", 255)]:
        assert list(table[200]) == ["queries", *queries.ATTACKS[norm], "saving"]
        for budget in (100, 200):
            alone = fm.evaluate(MODEL, data, None, attack, norm=norm, queries=budget, device="cpu", verbose=False)
            expected = unit * np.sqrt(alone.distances(attack)[1:].prod())
            assert float(table[budget][attack]) == pytest.approx(expected, rel=0.01 if attack == "seri" else 0.1)

    (out / "table.md").unlink()
    shown, forward = [], torch.nn.Linear.forward
    monkeypatch.setattr(torch.nn.Linear, "forward", lambda layer, rows: shown.append(len(rows)) or forward(layer, rows))
    queries.main(arguments)
    assert sum(shown) < 400, "only a few checks that the model is the same, where the attacks took 4,200 queries"
    assert tables(out) == written


def test_skip_leaves_out_the_first_correct_images(data):
    args = queries.parser().parse_args(["--data", str(data), "--skip", "1", "--images", "5"])
    np.testing.assert_array_equal(queries.settings_for(MODEL, args)["images"], np.load(data)["x"][2:])


def test_the_saving_is_against_the_best_other_attack():
    steps = np.array([10, 25, 100])
    distortions = {"first": [9.0, 3.0, 1.0], "weak": [9.0, 9.0, 8.0], "strong": [9.0, 0.5, 3.0]}
    curves = {name: queries.Curve(steps, np.array(values), 1) for name, values in distortions.items()}
    assert list(queries.table(curves, [25, 100]))[2:] == [
        "| 25 | 3 | 9 | 0.5 | not reached |",
        "| 100 | 1 | 8 | 3 | 4.0× |",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--attack", "cgba"], "two attacks"), (["--attack", "nope", "--attack", "cgba"], "unknown attack 'nope'")],
)
def test_a_mistake_is_one_line(arguments, cause, data, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        queries.main(["--model", MODEL, "--data", str(data), "--out", str(tmp_path), *arguments])
    assert cause in capsys.readouterr().err.splitlines()[-1]
