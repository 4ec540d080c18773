"""Each kind of model answers as its own library does, here and on a worker."""

import argparse
import hashlib
import multiprocessing
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor

import cloudpickle
import foolbox
import onnx
import pytest
import safetensors.torch
import timm
import torch
import torchvision
import transformers
from art.defences.preprocessor import SpatialSmoothing
from torchvision.transforms.functional import to_pil_image, to_tensor

import foolbox_manifold as fm
from foolbox_manifold.core.devices import best_device

from .victims import (
    Then,
    evaluate,
    in_art,
    labels_from,
    load,
    sent_to_a_worker,
    small_images,
    small_network,
)

MEAN, STD = [0.2, 0.5, 0.7], [0.1, 0.5, 2.0]


def normalised(x):
    return torchvision.transforms.Normalize(MEAN, STD)(x)


def saved(kind, network, folder):
    """The network as that kind of model."""
    example, batch = (small_images(5),), torch.export.Dim("batch", max=7)
    if kind.endswith(".onnx"):
        dtype = {"half.onnx": torch.float16, "double.onnx": torch.float64}.get(kind, torch.float32)
        exported = Then(torch.nn.Identity(), lambda x: {"hidden": network[0](x.float()), "logits": network(x.float())})
        exported.held, names = network, ["hidden", "logits"]
        torch.onnx.export(exported, (example[0].to(dtype),), folder / kind, output_names=names, external_data=False)
        if kind == "apart.onnx":
            onnx.save(onnx.load(folder / kind), folder / kind, save_as_external_data=True, size_threshold=0)
    elif kind.endswith(".pt2"):
        shapes = None if kind == "fixed.pt2" else [{0: batch}]
        torch.export.save(torch.export.export(network, example, dynamic_shapes=shapes), folder / kind)
    else:
        return {
            "module": lambda: network,
            "program": lambda: torch.export.export(network, example),
            "function": lambda: lambda batch: network(torch.tensor(batch)).argmax(1),
        }[kind]()
    return folder / kind


FILES = ["model.onnx", "half.onnx", "double.onnx", "apart.onnx", "fixed.pt2", "bounded.pt2"]


@pytest.mark.parametrize("kind", [*FILES, "module", "program", "function"])
def test_answers_behind_its_normalisation(kind, tmp_path):
    network, x = small_network(), small_images()
    expected = network(normalised(x)).argmax(1).tolist()
    assert expected != network(x).argmax(1).tolist()
    victim = load(saved(kind, network, tmp_path), mean=MEAN, std=STD)
    assert labels_from(victim, x) == expected
    for file in tmp_path.iterdir():
        file.unlink()
    assert sent_to_a_worker(victim).predict(x).tolist() == expected
    assert (victim.differentiable is None) == ("onnx" in kind or kind == "function")


def test_an_exported_module_keeps_its_batch_size():
    network, x = small_network(), small_images()
    victim = load(saved("program", network, None).module())
    assert (labels_from(victim, x), victim.shape) == (network(x).argmax(1).tolist(), (3, 8, 8))
    with pytest.raises(TypeError, match="give its ExportedProgram"):
        sent_to_a_worker(victim)


def test_a_file_that_was_saved_in_training_mode_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"call model\.eval\(\)"):
        labels_from(load(saved("fixed.pt2", small_network().train(), tmp_path)), small_images())


def test_batch_normalisation_that_ignores_eval_mode_is_refused():
    class AlwaysLearning(torch.nn.BatchNorm2d):
        def forward(self, x):
            return torch.nn.functional.batch_norm(x, self.running_mean, self.running_var, training=True)

    with pytest.raises(ValueError, match="learns from its inputs"):
        labels_from(load(torch.nn.Sequential(AlwaysLearning(3), small_network())), small_images())


def test_an_onnx_file_may_take_bytes_and_give_labels(tmp_path):
    network, pixels = small_network(), (small_images() * 255).byte()
    labeller = Then(torch.nn.Identity(), lambda x: network(x.permute(0, 3, 1, 2) / 255).argmax(1))
    labeller.held = network
    torch.onnx.export(labeller, (pixels.permute(0, 2, 3, 1),), tmp_path / "bytes.onnx")
    victim = load(tmp_path / "bytes.onnx")
    assert (victim.takes_8_bit, victim.channels_last) == (True, True)
    assert labels_from(victim, pixels.permute(0, 2, 3, 1) / 255) == network(pixels / 255).argmax(1).tolist()


def _answer_on_a_worker(sent, x):
    return [victim.predict(x).tolist() for victim in cloudpickle.loads(sent)]


@pytest.mark.filterwarnings("ignore:The PyTorch model is in training mode")
def test_a_spawned_worker_gets_the_model_in_eval_mode(tmp_path):
    network, x = small_network(), small_images()
    expected, files = network(x).argmax(1).tolist(), [saved(kind, network, tmp_path) for kind in FILES[3:5]]
    victims = [load(model) for model in (*files, network.train(), foolbox.PyTorchModel(network, (0, 1)))]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(_answer_on_a_worker, cloudpickle.dumps(victims), x).result() == [expected] * 4


@pytest.mark.parametrize("kind", ["module", "foolbox", "art", "art with a NumPy defence", "fixed.pt2"])
def test_gradients_are_the_networks_and_leave_it_none(kind, tmp_path):
    network, x = small_network(), small_images(3).requires_grad_()
    weights = torch.tensor([[1.0, 0, -2, 0], [0, 3, 0, 0], [0, 0, 1, 1]])
    (expected,) = torch.autograd.grad((network(x) * weights).sum(), x)
    wrap = {
        "foolbox": lambda: foolbox.PyTorchModel(network, (0, 1)),
        "art": lambda: in_art(network),
        "art with a NumPy defence": lambda: in_art(
            network, preprocessing_defences=SpatialSmoothing(channels_first=True)
        ),
    }
    victim = load(wrap[kind]() if kind in wrap else saved(kind, network, tmp_path))
    with victim.undisturbed():
        (victim.differentiable()(x.to(victim.device)).cpu() * weights).sum().backward()
    torch.testing.assert_close(x.grad, expected)
    assert all(weight.grad is None for weight in network.parameters())


def test_digests_are_of_the_weights_alone(tmp_path):
    network = small_network()
    weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
    file = saved("model.onnx", network, tmp_path)
    assert load(network).digest == hashlib.sha256(weights).hexdigest()[:16]
    assert load(file).digest == hashlib.sha256(file.read_bytes()).hexdigest()[:16]
    assert load(lambda batch: network(batch).argmax(1)).digest is None


@pytest.fixture(scope="module")
def pictures(photos):
    return [to_pil_image(photo).resize((300, 260)) for photo in photos[:2]]


def scores_of(victim, pictures):
    x = torch.stack([to_tensor(victim.resize(picture)) for picture in pictures])
    assert x.shape[1:] == victim.shape
    with victim.undisturbed():
        return sent_to_a_worker(victim).differentiable()(x)


@torch.no_grad()
def test_hugging_face_runs_with_its_processor(pictures):
    pipeline = transformers.pipeline("image-classification", "microsoft/resnet-50", device="cpu")
    expected = pipeline.model(**pipeline.image_processor(pictures, return_tensors="pt")).logits
    victim = load("hf:microsoft/resnet-50", device="cpu")
    torch.testing.assert_close(scores_of(victim, pictures), expected, atol=1e-3, rtol=0)
    assert [victim.class_names[index] for index in expected.argmax(1)] == [
        top[0]["label"] for top in pipeline(pictures)
    ]


def tiny_transformer(kind=transformers.ResNetForImageClassification):
    torch.manual_seed(0)
    return kind(transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1], num_labels=3)).eval()


@pytest.mark.parametrize("processor", ["ViT", "MobileViT", "EfficientNet"])
@pytest.mark.parametrize("given", ["folder", "hf:folder", "object"])
@torch.no_grad()
def test_any_processors_colours_are_followed(given, processor, pictures, tmp_path):
    model, process = tiny_transformer(), getattr(transformers, f"{processor}ImageProcessor")()
    model.save_pretrained(tmp_path)
    process.save_pretrained(tmp_path)
    loaded = type(model).from_pretrained(tmp_path)
    victim = load({"folder": tmp_path, "hf:folder": f"hf:{tmp_path}", "object": loaded}[given], device="cpu")
    expected = model(**process(pictures, return_tensors="pt")).logits
    torch.testing.assert_close(scores_of(victim, pictures), expected, atol=1e-4, rtol=0)
    assert victim.resize(to_tensor(pictures[0])).equal(to_tensor(victim.resize(pictures[0])))


def test_a_transformer_needs_a_classifier_and_a_normalisation(tmp_path):
    tiny_transformer(transformers.ResNetModel).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="no trained classifier"):
        load(tmp_path)
    with pytest.raises(ValueError, match="not an image classifier"):
        load(tiny_transformer(transformers.ResNetModel))
    with pytest.raises(ValueError, match="cannot find the model's image processor"):
        load(tiny_transformer())
    expected = tiny_transformer()(normalised(small_images())).logits
    torch.testing.assert_close(load(tiny_transformer(), mean=MEAN, std=STD).differentiable()(small_images()), expected)


@torch.no_grad()
def test_a_pretrained_timm_model(pictures):
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    victim = load("timm:resnet18.a1_in1k", device="cpu")
    expected = network(torch.stack([transform(picture) for picture in pictures]))
    torch.testing.assert_close(scores_of(victim, pictures), expected, atol=1e-3, rtol=0)
    assert victim.class_names[1] == "goldfish, Carassius auratus"
    assert victim.digest == load(network).digest


def test_a_timm_model_keeps_its_own_label_names(tmp_path):
    network = timm.create_model("test_resnet", num_classes=2)
    timm.models._hub.save_for_hf(network, tmp_path, {"label_names": ["ant", "bee"]}, safe_serialization=True)
    victim = load(f"timm:local-dir:{tmp_path}")
    assert (victim.class_names, victim.is_timm) == (("ant", "bee"), False)


@pytest.mark.parametrize(
    "name", ["vit_small_patch14_dinov2.lvd142m", "vit_base_patch32_clip_224.openai", "vit_pe_core_tiny_patch16_384"]
)
def test_a_timm_model_with_no_classifier_is_refused(name):
    with pytest.raises(ValueError, match="has no classifier"):
        load(f"timm:{name}")


CHECKPOINTS = {
    "plain.pth": lambda state: state,
    "plain.safetensors": lambda state: state,
    "trainer.pth": lambda state: {"epoch": 3, "args": argparse.Namespace(lr=1), "model": state, "best": torch.ones(1)},
    "lightning.ckpt": lambda state: {"state_dict": {f"net._orig_mod.{name}": value for name, value in state.items()}},
}


@pytest.mark.parametrize(
    ("library", "file"), [*(("timm", file) for file in CHECKPOINTS), ("torchvision", "trainer.pth")]
)
@torch.no_grad()
def test_a_checkpoint_has_its_own_classes(library, file, pictures, tmp_path):
    if library == "timm":
        name, network = "test_resnet", timm.create_model("test_resnet", num_classes=3).eval()
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    else:
        name, network = "squeezenet1_1", torchvision.models.squeezenet1_1(num_classes=3).eval()
        transform = torchvision.models.SqueezeNet1_1_Weights.DEFAULT.transforms()
    save = safetensors.torch.save_file if "safetensors" in file else torch.save
    save(CHECKPOINTS[file](network.state_dict()), tmp_path / file)
    victim = load(f"{library}:{name}", weights=tmp_path / file, device="cpu")
    torch.testing.assert_close(scores_of(victim, pictures), network(torch.stack(list(map(transform, pictures)))))
    assert victim.class_names is None


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (lambda network: network, "more than tensors"),
        (lambda _: small_network().state_dict(), r"does not fit timm:test_resnet: it lacks \d+ of"),
        (lambda network: {**network.state_dict(), "layer9.weight": torch.ones(1)}, "Unexpected key.*layer9"),
        (lambda network: {"ema": network.state_dict(), "model": network.state_dict()}, "several sets of weights"),
    ],
)
def test_a_checkpoint_that_does_not_fit(stored, message, tmp_path):
    torch.save(stored(timm.create_model("test_resnet")), tmp_path / "weights.pth")
    with pytest.raises(ValueError, match=message):
        load("timm:test_resnet", weights=tmp_path / "weights.pth")


@pytest.mark.parametrize("name", ["users_model:build", "users_model:classify", "users_model:NET", "users_model.py:NET"])
def test_a_name_in_the_users_code(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "users_model", raising=False)
    (tmp_path / "users_model.py").write_text(
        f"import torch\nfrom {__package__}.victims import small_network as build\nNET = build()\n"
        "def classify(batch, top=1):\n    return NET(torch.tensor(batch)).argmax(1)\n"
    )
    assert labels_from(load(name), small_images()) == small_network()(small_images()).argmax(1).tolist()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (small_network, {"weights": "x.pth"}, r"weights \(--weights\) does not apply to a torch module"),
        (small_network, {"concurrency": 2}, "concurrency .* does not apply"),
        (lambda: in_art(small_network()), {"mean": 0.5}, "mean .* does not apply to an ART classifier"),
        (lambda: foolbox.PyTorchModel(small_network(), (0, 1)), {"std": 2}, "does not apply to a Foolbox model"),
        (lambda: fm.LabelModel(len, (0, 1)), {"abstain": -1}, "takes its settings itself"),
        (lambda: len, {"label_at": "label"}, "it is for services"),
        (lambda: "timm:test_resnet", {"headers": ["A: b"]}, r"\(--header\) does not apply"),
        (small_network, {"mean": [123.7, 116.3, 103.5], "std": 58}, "divide both by 255"),
        (small_network, {"mean": 0.5, "std": 0.25, "bounds": (0, 255)}, "multiply both by 255"),
        (small_network, {"mean": [0.5, 0.5]}, "2 values, and the inputs have 3"),
        (small_network, {"std": 0}, "std must be positive"),
        (small_network, {"device": "gpu"}, "unknown device 'gpu'"),
        (small_network, {"device": "cuda:99"}, "no device cuda:99"),
        (lambda: timm.create_model("test_resnet").state_dict(), {}, "such as a state dict"),
        (lambda: "torchvision:resnet19", {}, "it has .*resnet18"),
        (lambda: "timm:resnet188", {}, "timm has .*resnet18"),
        (lambda: "timm:resnet18.a0", {}, "cannot load the timm model"),
        (lambda: "resnet18", {}, "cannot tell what model 'resnet18' is"),
        (lambda: "nowhere.pt2", {}, "no model file nowhere.pt2"),
    ],
)
def test_mistakes_get_a_short_error(model, options, message):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=message) as error:
        labels_from(load(model(), **options), small_images())
    assert len(str(error.value)) < 250


def test_concurrency_applies_to_a_copy_of_a_label_model():
    model = fm.LabelModel(len, (0, 1))
    assert (load(model, concurrency=4).concurrency, model.concurrency) == (4, 1)


def test_a_checkpoint_is_no_model(tmp_path):
    torch.save(small_network().state_dict(), tmp_path / "weights.pt")
    with pytest.raises(ValueError, match="give a checkpoint as weights"):
        load(tmp_path / "weights.pt")


def test_a_torchscript_file_is_named_with_the_way_out(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        for member in ("data.pkl", "constants.pkl", "code/__torch__.py"):
            archive.writestr(f"model/{member}", "")
    with pytest.raises(ValueError, match=r"TorchScript file.*torch\.export\.save"):
        load(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("model", "library", "extra"),
    [("hf:any", "transformers", "hf"), ("a.onnx", "onnxruntime", "onnx"), ("a.keras", "keras", "keras")],
)
def test_a_missing_extra_gives_the_install_command(model, library, extra, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / model.replace(":", "")).touch()
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ImportError, match=rf'pip install "foolbox-manifold\[{extra}\]"'):
        load(model)


@pytest.mark.parametrize(
    "message",
    [
        "Expected all tensors to be on the same device, but found at least two devices, cuda:0 and cpu!",
        "Input type (torch.cuda.FloatTensor) and weight type (torch.FloatTensor) should be the same",
        "can't convert cuda:0 device type tensor to numpy. Use Tensor.cpu() to copy the tensor to host memory first.",
    ],
)
def test_a_model_that_cannot_follow_its_inputs_to_a_gpu_is_told_how_to_stay(message):
    def fail(_):
        raise RuntimeError(message)

    with pytest.raises(ValueError, match=r"on another device .* \(--device cpu\)"):
        evaluate(Then(small_network(), fail), small_images())


def test_the_best_device_is_a_gpu_where_there_is_one(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert best_device() == torch.device("cuda")
    named, own = load("tests.victims:small_network"), load(small_network())
    assert (named.device.type, named.accelerated, own.device.type, own.accelerated) == ("cuda", True, "cpu", False)
