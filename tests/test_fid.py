import pickle

import foolbox
import numpy as np
import pytest
import safetensors.torch
import scipy.linalg
import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from pytorch_fid import fid_score, inception

import art_manifold as am
import foolbox_manifold as fm

from .models import mean_colour_maps

FAST = {"dims": mean_colour_maps}


def flat(images):
    return images.flatten(1)


@pytest.fixture(scope="module")
def torchvision_state():
    return safetensors.torch.load_file(hf_hub_download("timm/inception_v3.tv_in1k", "model.safetensors"))


@pytest.fixture
def crops(photos):
    return photos.unfold(2, 32, 64).unfold(3, 32, 64).permute(0, 2, 3, 1, 4, 5).flatten(0, 2)


def test_equals_pytorch_fids_pipeline_on_png_files(crops, torchvision_state, tmp_path, monkeypatch):
    def with_our_weights(**_):
        network = torchvision.models.inception_v3(aux_logits=False, init_weights=False)
        network.load_state_dict(torchvision_state, strict=False)
        return network

    monkeypatch.setattr(inception, "_inception_v3", with_our_weights)
    network = inception.InceptionV3([0], use_fid_inception=False)
    pixels = (crops * 255).round().byte().permute(0, 2, 3, 1).numpy()
    sets, statistics = (pixels[:100], pixels[28:, ::-1] // 2), []
    for number, images in enumerate(sets):
        files = [tmp_path / f"{number}-{row}.png" for row in range(len(images))]
        for file, image in zip(files, images, strict=True):
            Image.fromarray(image).save(file)
        statistics += fid_score.calculate_activation_statistics(files, network, 4, 64, "cpu", 0)
    mean_a, cov_a, mean_b, cov_b = statistics
    # Its own last step raises on current SciPy.
    expected = np.square(mean_a - mean_b).sum() + np.trace(cov_a + cov_b - 2 * scipy.linalg.sqrtm(cov_a @ cov_b).real)
    score = fm.fid(*sets, weights="torchvision")
    assert score == pytest.approx(expected, rel=1e-4)
    assert repr(pickle.loads(pickle.dumps(score))).endswith("(torchvision weights, 100 and 100 images)")


@pytest.mark.parametrize("dims", [64, 192, 768, 2048])
def test_the_standard_architecture_matches_pytorch_fid(dims, crops, torchvision_state, tmp_path, monkeypatch):
    state = {name: value for name, value in torchvision_state.items() if not name.startswith("Aux")}
    state |= {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}
    torch.save(state, tmp_path / "weights.pth")
    monkeypatch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: state)
    reference = inception.InceptionV3([inception.InceptionV3.BLOCK_INDEX_BY_DIM[dims]]).eval()
    ours = fm.fid(crops[:2], crops[20:22], dims, tmp_path / "weights.pth")
    assert ours.dims == dims
    assert ours == pytest.approx(fm.fid(crops[:2], crops[20:22], lambda images: reference(images)[0]), rel=1e-3)


@pytest.mark.parametrize("count", [2, 5, 300])
def test_is_exact_for_any_number_of_images(count):
    a = torch.rand(count, 1, 4, 4, generator=torch.Generator().manual_seed(0)) / 2
    mean, spread = a.mean(0), float(a.double().flatten(1).var(0).sum())
    assert 0 <= fm.fid(a, a, flat) < 1e-12
    assert fm.fid(a, a + 0.25, flat) == pytest.approx(16 * 0.25**2, rel=1e-5)
    assert fm.fid(a, mean + (a - mean) / 2, flat, batch_size=7) == pytest.approx(spread / 4, rel=1e-5)


def test_bounds_layout_and_grayscale_give_one_value(crops):
    a, b = crops[:3, :1], crops[30:33, :1]
    expected = fm.fid(a.expand(-1, 3, -1, -1), b.expand(-1, 3, -1, -1), weights="torchvision")
    for form, bounds in [(lambda x: x[:, 0], None), (lambda x: 2 * x.permute(0, 2, 3, 1).numpy() - 1, (-1, 1))]:
        assert am.fid(form(a), form(b), weights="torchvision", bounds=bounds) == pytest.approx(expected, rel=1e-4)


def test_references_are_computed_once(crops):
    seen = []
    measure = fm.FID(crops[:10], lambda images: seen.append(len(images)) or flat(images))
    assert measure(crops[10:20]) != measure(crops[20:30])
    assert sum(seen) == 30


def test_errors(crops, tmp_path):
    with pytest.raises(ValueError, match="at least two images"):
        fm.fid(crops[:1], crops)
    with pytest.raises(ValueError, match="outside the bounds"):
        fm.fid(crops * 255, crops * 255, flat)
    with pytest.raises(ValueError, match="dims must be one of 64, 192, 768, 2048"):
        fm.fid(crops, crops, 100)
    (tmp_path / "other.pth").write_bytes(pickle.dumps(print))
    with pytest.raises(ValueError, match=r"other\.pth"):
        fm.fid(crops, crops, weights=tmp_path / "other.pth")


def test_the_standard_weights_have_no_fallback_and_a_checked_hash(crops, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("no route")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", offline)
    with pytest.raises(OSError, match=r'no route.*"torchvision" or the path'):
        fm.fid(crops, crops)
    (tmp_path / "hub" / "checkpoints" / inception.FID_WEIGHTS_URL.rpartition("/")[2]).write_bytes(b"tampered")
    with pytest.raises(ValueError, match="hash"):
        fm.fid(crops, crops)


def test_the_controls_tell_smooth_noise_from_white(crops):
    images = crops[::8] * 0.8 + 0.1
    noise = torch.rand(len(images), 3, 4, 4, generator=torch.Generator().manual_seed(0)) - 0.5
    smooth = images + 0.2 * torch.nn.functional.interpolate(noise, 32, mode="bilinear")
    report = fm.FID(images, weights="torchvision").report(smooth)
    assert report.white_noise > 10 * report.adversarials
    assert report.adversarials / 3 < report.shuffled < report.adversarials * 3
    assert report.other_images.samples == (8, 8)
    assert fm.FID(images, **FAST).report(smooth, crops[1::8]).other_images == fm.fid(images, crops[1::8], **FAST)


@pytest.mark.parametrize("per_image", [False, True])
def test_the_criterion_judges_results_and_art_agrees(per_image, model):
    x, y = model.data(6)
    seen = []

    def features(images):
        seen.append(len(images))
        return mean_colour_maps(images)

    free = fm.ManifoldAttack(max_queries=200, seed=0).search(model.foolbox(), x, y)
    measure = fm.FID(x, **FAST)
    scores = measure.each(free.adversarials) if per_image else np.full(6, measure(free.adversarials))
    for threshold in (scores.min() / 2, np.median(scores), scores.max() * 2):
        seen.clear()
        criterion = foolbox.Misclassification(y) & fm.FIDCriterion(x, threshold, per_image=per_image, dims=features)
        result = fm.ManifoldAttack(max_queries=200, seed=0).search(model.foolbox(), x, criterion)
        assert sum(seen) == 3 * 6
        np.testing.assert_array_equal(result.success, scores <= threshold)
        assert set(result.status[~result.success]) <= {"rejected"}
        called = fm.ManifoldAttack(max_queries=200, seed=0)(model.foolbox(), x, criterion, epsilons=None)[2]
        in_art = am.on_manifold_success(model.art(), x, free.adversarials, threshold, per_image=per_image, **FAST)
        assert called.tolist() == in_art.tolist() == result.success.tolist()


def test_the_criterion_with_a_stock_attack(model):
    x, y = map(torch.tensor, model.data())
    fmodel, attack = foolbox.PyTorchModel(model.module(), (0, 1), "cpu"), foolbox.attacks.L2PGD(random_start=False)
    for threshold, expected in [(1e3, True), (1e-12, False)]:
        near = fm.FIDCriterion(x, threshold, weights="torchvision")
        clipped = attack(fmodel, x, y, epsilons=2.0)[1]
        assert (foolbox.Misclassification(y) & near)(clipped, fmodel(clipped)).tolist() == [expected] * 4
    criterion = foolbox.Misclassification(y) & fm.FIDCriterion(x, 1.0, per_image=True, **FAST)
    assert foolbox.attacks.BoundaryAttack(steps=10)(fmodel, x, criterion, epsilons=None)[2].all()


def test_a_criterion_that_cannot_work_fails_before_any_query(model):
    x, y = model.data()
    with pytest.raises(ValueError, match="cannot steer"):
        fm.RaySAttack().run(model.foolbox(), x, fm.FIDCriterion(x, 1, **FAST))
    with pytest.raises(ValueError, match="per_image=True"):
        fm.RaySAttack().run(model.foolbox(), x[:1], foolbox.Misclassification(y[:1]) & fm.FIDCriterion(x, 1, **FAST))
    assert model.queries == 0
