"""`evaluate`: its models, attacks, figures and files."""

import csv
import json
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import foolbox
import numpy as np
import pytest
import torch
from art.attacks.evasion import BoundaryAttack
from distributed import Client, LocalCluster
from PIL import Image

import art_manifold as am
import foolbox_manifold as fm
from foolbox_manifold.adapters import stock
from foolbox_manifold.evaluation.runs.folder.journal import Journal
from foolbox_manifold.evaluation.runs.jobs import deliveries

from .models import Noisy, labeller, mean_colour_maps, quietly

pytestmark = pytest.mark.filterwarnings("ignore::foolbox_manifold.SearchWarning")


def evaluate(*args, **settings):
    return fm.evaluate(*args, **{"queries": 120, "verbose": False, **settings})


@pytest.mark.parametrize("kind", ["function", "foolbox", "art", "module", "name", "onnx", "fixed onnx"])
def test_every_kind_of_model(kind, model, tmp_path):
    x, y = model.data()
    given = {"function": labeller(model), "name": "tests.models:linear_module"}.get(kind)
    if "onnx" in kind:
        axes = None if "fixed" in kind else [{0: "batch"}]
        given = tmp_path / "model.onnx"
        torch.onnx.export(model.module(), (torch.tensor(x[:3]),), given, dynamic_shapes=axes)
    evaluation = evaluate(given or getattr(model, kind)(), x, y)
    assert evaluation.clean_accuracy.value == 1
    adversarials = np.stack([evaluation.adversarial("manifold", index) for index in range(4)])
    assert (model.labels(adversarials) != y).all()
    np.testing.assert_allclose(
        np.linalg.norm((adversarials - x).reshape(4, -1), axis=1), evaluation.distances("manifold"), rtol=1e-5
    )


def test_a_module_in_training_mode_is_evaluated_in_eval_mode_and_handed_back(model):
    network = torch.nn.Sequential(torch.nn.BatchNorm2d(3), model.module())
    assert not evaluate(network, *model.data()).model_is_random
    assert network.training
    assert network[0].num_batches_tracked == 0


def test_the_figures_follow_from_the_distances(model, tmp_path):
    x, y = model.data(10)
    y[0] = (y[0] + 1) % 4
    rivals = ["foolbox-hsja", "foolbox-boundary", "art-hsja", "art-sign-opt"]
    attacks = ["manifold", "hsja+bilinear:4", "foolbox-hsja+dct:4", *rivals]
    evaluation = evaluate(
        labeller(model), x, y, attacks, queries=[100, 400], epsilons=[0, 0.5], out=tmp_path, fid_dims=mean_colour_maps
    )
    records = [json.loads(file.read_text()) for file in tmp_path.glob("results/*/*.json")]
    assert len(records) == 70
    assert max(record["queries"] for record in records) == 400
    assert model.queries == evaluation.folder.spent
    assert 0 < model.queries - sum(record["queries"] for record in records) <= 20 + 2 * 70
    assert all(record["attack"]["seed"] == 0 and record["versions"]["torch"] for record in records)

    assert evaluation.clean_accuracy.value == 0.9
    assert (evaluation.clean_accuracy.low, evaluation.clean_accuracy.high) == pytest.approx((0.596, 0.982), abs=1e-3)
    distances = np.array([evaluation.distances(attack) for attack in attacks])
    np.testing.assert_array_equal(evaluation.distances("worst case"), distances.min(0))
    row = evaluation.row("manifold", 400)
    assert row.robust_accuracy[0].value == 0.9
    assert row.robust_accuracy[0.5].value == (distances[0] > 0.5).mean()
    assert row.median_distortion == np.median(distances[0, 1:])
    assert evaluation.row("manifold", 100).saving > 1
    # ART's HopSkipJump cannot be seeded, and by 400 queries it is about level on this model, so either may lead.
    goal = min(evaluation.row(rival, 400).median_distortion for rival in rivals)
    reached = evaluation.grid[evaluation.median_curve("manifold") <= goal]
    assert row.saving == (400 / reached[0] if len(reached) else 0)
    assert row.fid.adversarials.samples == (9, 9)

    lines = list(csv.DictReader((tmp_path / "summary.csv").read_text().splitlines()))
    assert len(lines) == 8 * 2 * 2
    assert float(lines[3]["robust_accuracy"]) == row.robust_accuracy[0.5].value
    assert float(lines[3]["fid_shuffled"]) == row.fid.shuffled
    assert all(attack in str(evaluation) for attack in attacks)
    page = evaluation.report.read_text()
    assert "://" not in page


def test_attack_objects_of_both_frameworks(model):
    attacks = {
        "ours": fm.RaySAttack(max_queries=90),
        "ours in ART": am.RayS(model.art(), max_queries=90),
        "stock": BoundaryAttack(model.art(), targeted=False),
    }
    evaluation = evaluate(model.art(), *model.data(), attacks, queries=None)
    assert (evaluation.settings["norm"], evaluation.budgets[-1]) == ("linf", 90)
    np.testing.assert_array_equal(evaluation.distances("ours"), evaluation.distances("ours in ART"))
    assert np.isfinite(evaluation.distances("stock")).all()


class Misbehaving(foolbox.attacks.base.MinimizationAttack):
    distance = foolbox.distances.l2

    def __init__(self, how):
        self.how = how

    def run(self, model, inputs, criterion, **kwargs):
        while self.how == "asks for ever":
            model(inputs)
        while self.how == "spins":
            time.sleep(0.01)
        raise RuntimeError("boom")


def test_a_crash_or_a_loop_is_recorded_and_counts_as_a_failure(model, monkeypatch):
    impatient = stock.as_algorithm
    monkeypatch.setattr(stock, "as_algorithm", lambda attack: replace(impatient(attack), patience=0.3))
    threads = threading.active_count()
    attacks = {how: Misbehaving(how) for how in ("crashes", "spins", "asks for ever")} | {"ours": "manifold"}
    with pytest.warns(fm.SearchWarning, match="crashed on 2 image.*RuntimeError: boom.*no query for 0.3 seconds"):
        evaluation = evaluate(model.module(), *model.data(2), attacks)
    assert evaluation.statuses["asks for ever"] == {"no start found": 2}
    row = evaluation.row("crashes", 120)
    assert (row.failures, row.median_distortion, row.mean_distortion) == (2, np.inf, pytest.approx(192**0.5))
    assert evaluation.row("ours", 120).failures == 0
    assert threading.active_count() <= threads + 1


def test_a_surrogate_is_reported_apart(model):
    attacks = {"a": "hsja", "b": "sign-opt", "guided": fm.ManifoldAttack(reducer=fm.Surrogate(model.module()))}
    evaluation = evaluate(labeller(model), *model.data(), attacks)
    assert (evaluation.distances("guided") < evaluation.distances("worst case")).all()
    assert "stronger threat model" in str(evaluation)


def test_a_random_model_has_a_confirmed_point_at_each_budget():
    model = Noisy(0.01)
    evaluation = evaluate(labeller(model), *model.data(), queries=[500, 1000])
    assert evaluation.model_is_random
    assert evaluation.row("manifold", 500).failures == 0


@pytest.mark.parametrize("levels", [None, 256])
def test_every_png_still_fools_the_model(levels, model, tmp_path):
    x = (model.data(8)[0] * 255).round().astype(np.uint8)
    evaluate(labeller(model), x, out=tmp_path, levels=levels, queries=600)
    files = sorted(tmp_path.glob("results/*/*.png"))
    assert len(files) == 8 if levels else files
    for file in files:
        pixels = np.asarray(Image.open(file)).transpose(2, 0, 1)
        assert model.labels(pixels[None] / 255) != model.labels(x[[int(file.stem)]] / 255)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attacks": "hsj"}, "unknown attack 'hsj'"),
        ({"attacks": "rays"}, "only the L-infinity"),
        ({"attacks": "hsja+bilinear:99"}, "larger than"),
        ({"attacks": [foolbox.attacks.L2PGD()]}, "not a decision-based"),
        ({"attacks": [fm.ManifoldAttack()], "norm": "linf"}, "minimises l2"),
        ({"fid_weights": "nowhere.pth"}, "no FID weights"),
        ({"queries": [100, 0]}, "queries must be"),
        ({"epsilons": -1}, "epsilons must be"),
        ({"labels": [0]}, "1 labels for 4 images"),
        ({"bounds": (0.5, 1)}, "outside the bounds"),
        ({"executor": 4}, "executor must be"),
        ({"workers": 0}, "workers must be"),
        ({"total_queries": 20}, "too few for 4 images"),
        ({"total_queries": 900, "attacks": "seri"}, "cannot share total_queries"),
        ({"targets": [1, 2]}, "2 targets for 4 images"),
        ({"targets": 0.5}, "a target must be"),
        ({"fail_under": 0.5}, "one epsilon"),
    ],
)
def test_mistakes_fail_before_any_query_and_leave_no_folder(change, message, model, tmp_path):
    with pytest.raises((ValueError, TypeError, OSError), match=message):
        evaluate(labeller(model), model.data()[0], out=tmp_path / "run", **change)
    assert model.queries == 0
    assert not (tmp_path / "run").exists()


def test_local_workers_give_the_serial_result_and_keep_journals(model, tmp_path):
    x, y = model.data(6)
    serial = evaluate(labeller(model), x, y)
    np.testing.assert_equal(evaluate(labeller(model), x, y, workers=2, out=tmp_path).curves, serial.curves)
    model.batches.clear()
    evaluate(labeller(model), x, y, queries=[50, 120], out=tmp_path)
    assert model.queries == 8


@pytest.mark.parametrize("pool", ["threads", "processes"])
def test_an_executor_gives_the_serial_result(pool, model):
    x, y = model.data(6)
    fmodel, attacks = foolbox.PyTorchModel(model.module(), (0, 1)), ["manifold", "foolbox-hsja"]
    serial = evaluate(fmodel, x, y, attacks)
    context = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(2) if pool == "threads" else ProcessPoolExecutor(1, context) as executor:
        np.testing.assert_equal(evaluate(fmodel, x, y, attacks, executor=executor).curves, serial.curves)


def test_answers_on_dask_reach_the_journal_while_their_job_runs(model, tmp_path, monkeypatch):
    monkeypatch.setattr(deliveries, "POST_SECONDS", 0)
    x, y = model.data(2)
    serial = evaluate(labeller(model), x, y, out=tmp_path / "serial")
    model.batches.clear()

    def on_disk(folder=tmp_path / "dask"):
        run = json.loads((folder / "run.json").read_text())["run"]
        files = folder.glob("results/*/*.journal")
        return sum(Journal([run, "manifold", int(file.stem)], file.read_bytes(), None).paid for file in files)

    def stalling(batch):
        deadline = time.monotonic() + 60
        while model.queries > 150 and on_disk() < 100:
            assert time.monotonic() < deadline, "the answers so far never arrived"
            time.sleep(0.05)
        return model(batch).argmax(1)

    cluster = LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        parallel = evaluate(stalling, x, y, executor=client, out=tmp_path / "dask")
    np.testing.assert_equal(parallel.curves, serial.curves)
    assert on_disk() == on_disk(tmp_path / "serial")


def test_dask_is_sent_the_model_once_and_a_worker_killed_midway_changes_nothing(model, tmp_path):
    x, y = model.data(8)
    serial = evaluate(labeller(model), x, y, ["manifold", "hsja"])
    model.batches.clear()

    def deadly(batch):
        if model.queries > 100 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return model(batch).argmax(1)

    class Counted:
        def __call__(self, batch):
            return deadly(batch)

        def __reduce__(self):
            pickled.append(1)
            return partial, (deadly,)

    pickled = []
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        parallel = quietly(evaluate, Counted(), x, y, ["manifold", "hsja"], executor=client)
    assert (tmp_path / "killed").exists()
    assert len(pickled) == 1
    np.testing.assert_equal(parallel.curves, serial.curves)
