"""Every attack, reducer and way in, with the model on a GPU."""

from functools import partial

import foolbox
import numpy as np
import pytest
import timm
import torch
import torchvision
from art.defences.preprocessor import SpatialSmoothing

import art_manifold as am
import foolbox_manifold as fm
from foolbox_manifold import analysis
from foolbox_manifold.analysis.subspaces import METHODS
from foolbox_manifold.core.engine.driver import full_batch
from foolbox_manifold.core.reducers import as_reducers

from .models import NAMES, NAMES_AND_NORMS, NORMS, Linear, evaluate, mean_colour_maps, quietly
from .test_curved_victim import BOUNDS, distortion
from .test_model_kinds import saved
from .victims import Then, in_art, load, small_images, small_network

pytestmark = pytest.mark.gpu
SHAPE = (3, 16, 16)


@pytest.fixture
def linear():
    """A linear model, and 12 images with their labels."""
    model = Linear(SHAPE)
    return model, *map(torch.from_numpy, model.data(12))


def search(name, network, x, criterion, device="cuda", call=None, **settings):
    attack = fm.resolve("attack", name)(**{"max_queries": 400, "seed": 0, "verbose": False, **settings})
    return quietly(attack.search, foolbox.PyTorchModel(network, (0, 1), device), x.to(device), criterion, **call or {})


def typical(distances):
    return np.exp(np.log(distances).mean())


@pytest.mark.parametrize(("name", "norm"), NAMES_AND_NORMS)
def test_an_attack_does_as_well_as_on_a_cpu(name, norm, linear):
    model, x, y = linear
    # A GPU draws other probes from a seed, and Sign-OPT's figure differs by over a third from seed to seed.
    here, there = (
        [search(name, model.module(), x, y, device, constraint=norm, seed=seed) for seed in range(4)]
        for device in ("cpu", "cuda")
    )
    for result in there:
        assert result.adversarials.is_cuda
        assert (model.labels(result.adversarials.cpu()) != y.numpy()).all()
        assert result.queries.max() <= 400
        assert not result.model_is_random
    assert typical([each.distances for each in there]) < 1.3 * typical([each.distances for each in here])


@pytest.mark.parametrize("name", NAMES)
def test_targets_a_mask_and_the_grid(name, linear):
    model, x, _ = linear
    x, mask = (x * 255).round() / 255, torch.arange(16) > 1
    targets = torch.from_numpy(model.labels(x)).roll(1)
    criterion = foolbox.TargetedMisclassification(targets)
    result = search(name, model.module(), x, criterion, call={"mask": mask}, constraint=NORMS[name][0], levels=256)
    found, points = np.isfinite(result.distances), result.adversarials.cpu()
    assert found.mean() > 0.5
    assert (model.labels(points) == targets.numpy())[found].all()
    assert points[..., :2].equal(x[..., :2])
    assert points.equal((points * 255).round() / 255)


def test_every_query_on_the_grid_is_a_whole_level(linear):
    model, x, y = linear
    shown = []
    network = torch.nn.Sequential(Then(torch.nn.Identity(), lambda x: shown.append(x) or x / 255), model.module())
    attack = fm.ManifoldAttack(max_queries=100, levels=256, verbose=False)
    attack.search(foolbox.PyTorchModel(network.eval(), (0, 255), "cuda"), (x * 255).round().cuda(), y)
    assert torch.cat(shown).equal(torch.cat(shown).round())


@pytest.mark.parametrize("name", ["manifold", "hsja", "rays"])
@pytest.mark.parametrize("fitted_on", ["cpu", "cuda"])
def test_every_reducer(name, fitted_on, linear):
    model, x, y = linear
    spare = x.to(fitted_on)
    reducers = ["bilinear:4", "dct:4", fm.PCA.fit(spare, 8), fm.Autoencoder.fit(spare, steps=5, verbose=False)]
    for reducer in [*reducers, fm.Surrogate(model.module().to(fitted_on))]:
        result = search(name, model.module(), x[:3], y[:3], reducer=reducer, max_queries=150)
        assert (model.labels(result.adversarials.cpu()) != y[:3].numpy()).all(), reducer


@pytest.mark.parametrize("case", BOUNDS)
def test_tf32_in_every_product_does_not_blunt_the_attack(case, request):
    request.addfinalizer(partial(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision()))
    torch.set_float32_matmul_precision("high")
    assert distortion(case, "cuda") < 1.1 * BOUNDS[case]


def test_results_under_autocast_hold_in_any_batch(linear):
    model, x, y = linear
    network = model.module().cuda()
    with torch.autocast("cuda"):
        result = search("manifold", network, x, y)
        for size in (1, 5, 12):
            assert (torch.cat([network(part) for part in result.adversarials.split(size)]).argmax(1).cpu() != y).all()
    assert typical(result.distances) < 1.3 * typical(search("manifold", network, x, y).distances)


def test_through_art_the_batches_suit_the_device():
    model, sizes = Linear(SHAPE), []
    x, y = model.data(300)
    network = Then(model.module(), lambda scores: sizes.append(len(scores)) or scores)
    found = am.ManifoldAttack(in_art(network, SHAPE), max_queries=60, seed=0, verbose=False).generate(x, y)
    assert (model.labels(found) != y).all()
    assert max(sizes) >= len(x) > full_batch(None, x[0].size, accelerated=False, concurrency=1)


@pytest.mark.parametrize("name", NAMES)
def test_through_art_the_search_runs_there_as_through_foolbox(name, linear):
    model, x, _ = linear
    x, mask = (x * 255).round() / 255, torch.arange(16) > 1
    targets, settings = torch.from_numpy(model.labels(x)).roll(1), {"max_queries": 200, "seed": 0, "levels": 256}
    criterion, call = foolbox.TargetedMisclassification(targets), {"mask": mask, "pool": x, "keep_at": [100]}
    expected = search(name, model.module(), x, criterion, call=call, constraint=NORMS[name][0], **settings)
    attack = fm.resolve("ART attack", name)(in_art(model.module(), SHAPE), targeted=True, verbose=False, **settings)
    found = quietly(attack.search, x.numpy(), targets.numpy(), mask=mask.numpy(), x_init=x.numpy(), keep_at=[100])
    np.testing.assert_array_equal(found.adversarials, expected.adversarials.cpu())
    np.testing.assert_array_equal(found.adversarials_at(100), expected.adversarials_at(100).cpu())


def test_through_art_the_gpu_holds_only_the_images_under_way():
    model = Linear(SHAPE)
    attack = am.ManifoldAttack(in_art(model.module(), SHAPE), max_queries=10, batch_size=8, seed=0, verbose=False)

    def peak(count):
        torch.cuda.reset_peak_memory_stats()
        quietly(attack.generate, *model.data(count))
        return torch.cuda.max_memory_allocated()

    few = peak(20)
    assert peak(420) - few < model.data(400)[0].nbytes / 4


def test_an_art_defence_in_numpy_runs_beside_the_gpu(linear, tmp_path):
    model, x, _ = linear
    classifier = in_art(model.module(), SHAPE, preprocessing_defences=SpatialSmoothing(channels_first=True))
    y = classifier.predict(x.numpy()).argmax(1)
    evaluation = evaluate(classifier, x, y, white_box=True, out=tmp_path)
    found = torch.stack([evaluation.adversarial("manifold", index) for index in range(len(x))])
    assert (classifier.predict(found.numpy()).argmax(1) != y).all()


@pytest.mark.parametrize("kind", ["module", "program", "fixed.pt2"])
def test_a_model_is_moved_there_as_a_copy(kind, tmp_path):
    network, x = small_network(), small_images()
    given = saved(kind, network, tmp_path)
    assert load(given, device="cuda").accelerated
    assert evaluate(given, x, network(x).argmax(1), device="cuda").clean_accuracy.value == 1
    assert next(network.parameters()).is_cpu


def test_a_tensor_that_stays_behind_is_named_as_the_cause():
    with pytest.raises(ValueError, match="--device cpu"):
        evaluate(Then(small_network(), torch.ones(4).add), small_images(), device="cuda")


@pytest.mark.parametrize(
    "settings",
    [
        {"white_box": True},
        {"norm": "linf", "levels": 256},
        {"targets": "next"},
        {"workers": 2},
        {"queries": None, "total_queries": 1500, "epsilons": 0.1},
        {"attacks": ["foolbox-hsja", "art-hsja", "sign-opt+dct:4"]},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_a_whole_evaluation(settings, linear, tmp_path):
    model, x, y = linear
    evaluation = evaluate(model.module(), x, y, device="cuda", out=tmp_path, **settings)
    assert evaluation.clean_accuracy.value == 1
    for attack in evaluation.attacks:
        found = torch.stack([evaluation.adversarial(attack, index) for index in range(len(x))])
        assert (model.labels(found) != y.numpy()).all()
    assert evaluation.report.exists()


@pytest.mark.parametrize("kind", ["module", "foolbox", "art", "dataset"])
def test_the_data_may_be_there_too(kind, linear, tmp_path):
    model, x, y = linear
    network, x, y = model.module().cuda(), x.cuda(), y.cuda()
    given = {
        "module": (network, x, y),
        "foolbox": (foolbox.PyTorchModel(network, (0, 1), "cuda"), x, y),
        "art": (in_art(network, SHAPE), x, y),
        "dataset": (network, torch.utils.data.TensorDataset(x, y)),
    }
    evaluation = evaluate(*given[kind], targets=y.roll(1), white_box=True, fid_dims=mean_colour_maps, out=tmp_path)
    assert evaluation.clean_accuracy.value == 1
    assert evaluation.fid


def test_foolboxs_own_call_with_the_fid_criterion_and_a_stored_result(linear, tmp_path):
    model, x, y = linear
    fmodel, x, y = foolbox.PyTorchModel(model.module(), (0, 1), "cuda"), x.cuda(), y.cuda()
    criterion = foolbox.Misclassification(y) & fm.FIDCriterion(x, 1e3, per_image=True, dims=mean_colour_maps)
    attack = fm.ManifoldAttack(max_queries=200, seed=0, verbose=False)
    assert attack(fmodel, x, criterion, epsilons=[0.0, 10.0])[2].tolist() == [[False] * 12, [True] * 12]
    result = attack.search(fmodel, x, y, keep_at=[50])
    result.save(tmp_path / "result")
    assert fm.Result.load(tmp_path / "result").adversarials_at(50).equal(result.adversarials_at(50).cpu())
    assert fm.FID(x, mean_colour_maps).report(result.adversarials)


def test_the_analyses_agree_with_a_cpus(linear):
    model, images, labels = linear

    def measure(device):
        network, x, y = model.module().to(device), images.to(device), labels.to(device)
        directions = [
            analysis.adversarial_directions(network, x, y),
            analysis.legitimate_directions(x, labels, x, labels),
            analysis.class_mean_perturbation(x, labels == labels[0], 1),
        ]
        distances = [analysis.minimum_distance(network, x, each) for each in directions]
        spaces = [analysis.adversarial_subspace(network, x[0], int(y[0]), 1, method=way, most=4) for way in METHODS]
        assert analysis.random_directions(network, x).device == x.device
        assert analysis.gradient_deviation(network, x, y, fm.HopSkipJumpAttack(seed=0)).cosine.min() > 0
        assert analysis.Smoothed(network, 1e-6, 3)(x).argmax(1).equal(y)
        return np.concatenate([*distances, [space.dimension > 0 for space in spaces]])

    np.testing.assert_allclose(measure("cuda"), measure("cpu"), rtol=1e-2)


@pytest.mark.parametrize("first", ["cpu", "cuda"])
def test_a_larger_budget_buys_only_the_difference(first, linear, tmp_path):
    model, x, y = linear
    sizes = []
    network = Then(model.module(), lambda scores: sizes.append(len(scores)) or scores)
    evaluate(network, x, y, device=first, queries=300, out=tmp_path)
    sizes.clear()
    evaluate(network, x, y, device="cuda", queries=600, out=tmp_path)
    assert 250 < sum(sizes) / len(x) < 345


def test_a_stock_attack_repeats_and_leaves_its_generator():
    model, x = foolbox.PyTorchModel(small_network(), (0, 1), "cuda"), small_images(2).cuda()
    before, stock = torch.cuda.get_rng_state(), foolbox.attacks.HopSkipJumpAttack()
    runs = [fm.Reduced(stock, None, max_queries=300, seed=0).run(model, x, model(x).argmax(1)) for _ in range(2)]
    assert runs[0].equal(runs[1])
    assert torch.cuda.get_rng_state().equal(before)


def test_a_named_surrogate_takes_the_device(tmp_path):
    timm.models._hub.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    surrogates = [as_reducers(f"surrogate:local-dir:{tmp_path}", device)[0] for device in (None, "cpu")]
    assert [next(surrogate.model.parameters()).device.type for surrogate in surrogates] == ["cuda", "cpu"]


def test_fid_is_that_of_a_cpu(photos, tmp_path):
    torch.manual_seed(0)
    torch.save(torchvision.models.inception_v3(aux_logits=False, init_weights=False).state_dict(), tmp_path / "net.pt")
    nearby = (photos + 0.002 * torch.randn_like(photos)).clamp(0, 1)
    here, there = (fm.fid(photos, nearby, weights=tmp_path / "net.pt", device=device) for device in ("cpu", "cuda"))
    assert there == pytest.approx(here, rel=1e-2, abs=0)
