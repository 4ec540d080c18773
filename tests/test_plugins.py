"""A third-party package, found through its entry points."""

import numpy as np
import pytest

import foolbox_manifold as fm
from foolbox_manifold.cli import main

from .models import search

SOURCE = """
import foolbox
import foolbox_manifold as fm

class Rows(fm.Reducer):
    def __init__(self, count):
        self.count = count

    def bind(self, image):
        channels, height, width = image.shape
        return fm.Subspace(
            (channels, self.count, 1),
            lambda latents: latents.repeat_interleave(height // self.count, 2).expand(-1, -1, -1, width),
        )

def blended(constraint):
    return foolbox.attacks.LinearSearchBlendedUniformNoiseAttack(steps=20)
"""
ENTRY_POINTS = """
[foolbox_manifold.reducers]
rows = stripes_plugin:Rows
dct = stripes_plugin:Rows
[foolbox_manifold.attacks]
blended = stripes_plugin:blended
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    (tmp_path / "stripes_plugin.py").write_text(SOURCE)
    (info := tmp_path / "stripes_plugin-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: stripes-plugin\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)


def test_its_reducer_works_by_name(framework, model):
    x, y = model.data()
    change = search(framework, "hsja", model, x, y, reducer="rows:4").adversarials - x
    assert (model.labels(x + change) != y).all()
    assert np.median(np.ptp(change, axis=3)) < 1e-6


def test_its_attack_works_in_evaluate(model):
    evaluation = fm.evaluate(model.module(), *model.data(), "blended", queries=100, verbose=False)
    assert np.isfinite(evaluation.distances("blended")).all()


def test_a_name_registered_twice_is_refused():
    with pytest.raises(ValueError, match="uninstall one"):
        fm.HopSkipJumpAttack(reducer="dct:4")


def test_list_shows_it_beside_ours(capsys):
    assert main(["list"]) == 0
    assert {"rows", "blended", "manifold", "bilinear", "fid"} <= set(capsys.readouterr().out.split())
    assert fm.resolve("criterion", "fid") is fm.FIDCriterion
