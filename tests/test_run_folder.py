"""A folder never gives the figures of another model, of other settings or of another run."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import foolbox_manifold as fm

from .models import Linear, Noisy, evaluate, labeller

FORMAT_1 = Path(__file__).with_name("format_1")


def shifted(model, bias):
    return lambda batch: (model(batch) + np.array(bias)).argmax(1)


CHANGES = {
    "weights": lambda model: labeller(Linear(seed=1)),
    "slightly other weights": lambda model: lambda batch: (model(batch) + 0.05 * Linear(seed=1)(batch)).argmax(1),
    "a defence": lambda model: lambda batch: labeller(model)(np.round(batch * 31) / 31),
    "a threshold": lambda model: shifted(model, [0.15, 0, -0.15, 0.05]),
}


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_model_is_refused_and_the_folder_left_as_it_was(change, stopped, model, tmp_path):
    x, y = model.data(6)
    evaluate(labeller(model), x, y, queries=300, out=tmp_path)
    for file in tmp_path.glob("results/*/*") if stopped else ():
        if file.suffix != ".journal":
            file.unlink()
    manifest = (tmp_path / "run.json").read_bytes()
    with pytest.raises(ValueError, match="the model now answers differently"):
        evaluate(CHANGES[change](model), x, y, queries=600, out=tmp_path)
    assert (tmp_path / "run.json").read_bytes() == manifest


def test_a_model_that_has_only_grown_weaker_is_refused(tmp_path):
    model = Linear(classes=2)
    x = model.data(12)[0]
    x = x[model.scores(x) @ [1, -1] > 1]
    evaluate(labeller(model), x, queries=300, out=tmp_path)
    with pytest.raises(ValueError, match="answers differently"):
        evaluate(shifted(model, [0, 0.5]), x, queries=300, out=tmp_path)


def test_another_attack_on_a_changed_model_is_refused(model, tmp_path):
    x, y = model.data()
    evaluate(labeller(model), x, y, out=tmp_path)
    with pytest.raises(ValueError, match="answers differently"):
        evaluate(CHANGES["a defence"](model), x, y, "hsja", out=tmp_path)


def test_the_same_random_model_is_recognised_every_time(tmp_path):
    model = Noisy(0.02)
    x, y = model.data()
    first = evaluate(labeller(model), x, y, queries=[500], out=tmp_path)
    for _ in range(10):
        np.testing.assert_equal(evaluate(labeller(model), x, y, queries=[500], out=tmp_path).curves, first.curves)


def test_other_settings_data_or_weights_are_refused(model, tmp_path):
    x, y = model.data()
    same = {"model": model.module(), "images": x, "labels": y, "attacks": {"ours": "hsja"}, "out": tmp_path}
    evaluate(**same)
    attacks = ("hsja+dct:2", "manifold", fm.HopSkipJumpAttack(initial_gradient_eval_steps=10))
    changes = [{"seed": 1}, {"levels": 256}, {"norm": "linf"}, {"images": x / 2}, {"targets": "next"}]
    for change in [*changes, *({"attacks": {"ours": each}} for each in attacks), {"model": Linear(seed=1).module()}]:
        with pytest.raises(ValueError, match="other settings or data"):
            evaluate(**same | change)
    assert evaluate(**same | {"model": model.module(), "epsilons": 0.3}).epsilons == [0.3]


def test_an_attack_that_plans_by_its_budget_cannot_be_extended(model, tmp_path):
    x, y = model.data(2)
    evaluate(labeller(model), x, y, "seri", out=tmp_path)
    with pytest.raises(ValueError, match="the budget of seri"):
        evaluate(labeller(model), x, y, "seri", queries=200, out=tmp_path)


def test_one_run_holds_a_folder_at_a_time(model, tmp_path):
    x, y = model.data()
    refusals = []

    def intrude(_):
        with pytest.raises(ValueError, match="another run is using") as caught:
            evaluate(labeller(Linear()), x, y, out=tmp_path)
        refusals.append(caught.value)

    model.watch = lambda points: refusals or intrude(points)
    assert not evaluate(labeller(model), x, y, out=tmp_path).partial
    assert refusals


@pytest.mark.parametrize("suffix", [".json", ".journal"])
@pytest.mark.parametrize("source", ["theirs/results/1-manifold/000001", "ours/results/1-manifold/000002"])
def test_a_file_from_another_run_or_image_is_refused(source, suffix, model, tmp_path):
    x, y = model.data()
    for folder in ("ours", "theirs"):
        evaluate(labeller(model), x, y, out=tmp_path / folder)
    shutil.copy(tmp_path / f"{source}{suffix}", tmp_path / f"ours/results/1-manifold/000001{suffix}")
    with pytest.raises(ValueError, match=f"000001{suffix} belongs to another run"):
        evaluate(labeller(model), x, y, out=tmp_path / "ours")


@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda whole: whole[:-9],
        lambda whole: whole[:-9] + b"\1" * 9,
        lambda whole: whole.replace(b"120", b"121"),
    ],
)
def test_a_damaged_file_is_redone_from_the_journal(damage, suffix, model, tmp_path):
    x, y = model.data()
    evaluate(labeller(model), x, y, out=tmp_path)
    file = tmp_path / f"results/1-manifold/000001{suffix}"
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    model.batches.clear()
    evaluate(labeller(model), x, y, out=tmp_path)
    assert file.read_bytes() == whole
    assert model.queries == 8


def test_a_record_of_a_later_release_is_not_taken_for_damaged(model, tmp_path):
    x, y = model.data()
    evaluate(labeller(model), x, y, out=tmp_path)
    file = tmp_path / "results/1-manifold/000001.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(ValueError, match="upgrade"):
        evaluate(labeller(model), x, y, out=tmp_path)


def format_1_call(name, model):
    """As commit 7c06bc4 made the folder."""
    x, y = model.data(3)
    if name == "run":
        y[0] = (y[0] + 1) % 4
        return (model.module(), x, y, ["manifold", "hsja+dct:4", "foolbox-hsja"]), [100, 200]
    names, pixels = np.array(["ant", "bee", "cow", "dog"]), (x * 255).round().astype("uint8")
    return (lambda batch: names[labeller(model)(batch)], pixels, names[model.labels(pixels / 255)]), [25, 50, 100]


def figures(folder):
    lines = np.genfromtxt(folder / "summary.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
    columns = ["attack", "queries", "epsilon", "clean_accuracy", "robust_accuracy", "median_distortion", "failures"]
    return lines[columns].tolist()


@pytest.mark.parametrize("name", ["run", "service"])
def test_a_folder_of_format_1_opens_whole_and_is_extended_from_its_best_points(name, model, tmp_path):
    folder = Path(shutil.copytree(FORMAT_1 / name, tmp_path / name))
    call, budgets = format_1_call(name, model)
    opened = fm.Evaluation.open(folder)
    resumed = evaluate(*call, queries=budgets, epsilons=[0.25, 0.5], out=folder)
    assert figures(folder) == figures(FORMAT_1 / name)
    np.testing.assert_equal(opened.curves, resumed.curves)
    before, points = resumed.folder.spent, [resumed.adversarial("manifold", 1, budget) for budget in budgets]

    extended = evaluate(*call, queries=[*budgets, 500], epsilons=[0.25, 0.5], out=folder)
    assert [line for line in figures(folder) if line[1] != 500] == figures(FORMAT_1 / name)
    assert all(
        map(torch.equal, points, [extended.adversarial("manifold", 1, budget) for budget in budgets], strict=True)
    )
    assert (extended.distances("manifold") < resumed.distances("manifold"))[extended.correct].all()
    assert extended.folder.spent - before <= extended.correct.sum() * len(extended.attacks) * (502 - budgets[-1]) + 8


def test_a_folder_of_format_1_refuses_a_changed_model(model, tmp_path):
    (_, pixels, names), budgets = format_1_call("service", model)
    folder = shutil.copytree(FORMAT_1 / "service", tmp_path / "service")

    def defended(batch):
        return np.array(["ant", "bee", "cow", "dog"])[labeller(model)(np.round(batch * 15) / 15)]

    with pytest.raises(ValueError, match="answers differently"):
        evaluate(defended, pixels, names, queries=budgets, out=folder)


def test_a_result_and_the_reducers_of_format_1_open_unchanged(model):
    expected, image = json.loads((FORMAT_1 / "expected.json").read_text()), torch.tensor(model.data(3)[0][0])
    result = fm.Result.load(FORMAT_1 / "result.safetensors")
    assert result.distances.tolist() == expected["distances"]
    assert result.distances_at(100).tolist() == expected["distances_at_100"]
    assert result.queries.tolist() == expected["queries"]
    for name, kind in {"pca": fm.PCA, "autoencoder": fm.Autoencoder}.items():
        subspace = kind.load(FORMAT_1 / f"{name}.safetensors").bind(image)
        lifted = subspace.lift(torch.ones(1, *subspace.shape)).flatten()[:5]
        np.testing.assert_allclose(lifted, expected[name], atol=1e-6)
