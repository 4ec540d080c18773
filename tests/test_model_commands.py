"""The documented command for each kind of model runs as it is written."""

import json
import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import timm
import torch
from torchvision.transforms.functional import to_pil_image, to_tensor

from foolbox_manifold.cli import main
from foolbox_manifold.evaluation.demo import bundled_photos

from .victims import serving

PAGE = (Path(__file__).parents[1] / "docs" / "command.md").read_text(encoding="utf-8")
SECTION = PAGE.partition("## One line for each kind")[2].partition("\n## ")[0].replace("\\\n", "")
COMMANDS = [shlex.split(line) for line in re.findall(r"^    foolbox-manifold (evaluate .*)", SECTION, re.M)]
URL = "https://example.com/classify"
OWN_CODE = """
import torch

def build_model():
    return torch.load("model.pickle", weights_only=False)

def classify(batch):
    return build_model()(torch.tensor(batch)).argmax(1)
"""


def nearest_photo(photos, labels):
    """A linear model with ImageNet's classes, which gives the label of the photo with the nearest colours."""
    pool = torch.nn.Sequential(torch.nn.AvgPool2d(56), torch.nn.Flatten())
    head, colours = torch.nn.Linear(48, 1000).requires_grad_(False), pool(photos)
    head.weight.zero_()[labels] = 2 * colours
    head.bias.fill_(-1e3)[labels] = -colours.square().sum(1)
    return pool.append(head).eval()


def write_model(name, photos, labels):
    network = nearest_photo(photos, labels)
    if name in ("timm:resnet18", "torchvision:resnet18"):
        torch.save(timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict(), "tuned.pth")
    elif name == "model.onnx":
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        torch.onnx.export(nearest_photo((photos - mean) / std, labels), (photos,), name)
    elif name == "model.pt2":
        torch.export.save(torch.export.export(network, (photos,)), name)
    elif name == "model.keras":
        import keras

        layers = keras.layers
        steps = [layers.Rescaling(1 / 255), layers.AveragePooling2D(56), layers.Permute((3, 1, 2)), layers.Flatten()]
        model = keras.Sequential([keras.Input((224, 224, 3)), *steps, layers.Dense(1000)])
        model.set_weights([network[-1].weight.T.numpy(), network[-1].bias.numpy()])
        model.save(name)
    else:
        torch.save(network, "model.pickle")
        Path("my_code.py").write_text(OWN_CODE)
    return network


@pytest.mark.parametrize(
    "command",
    [pytest.param(line, id=line[2], marks=[pytest.mark.backends] * ("model.keras" in line)) for line in COMMANDS],
)
def test_a_documented_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_code", raising=False)
    monkeypatch.setenv("TOKEN", "sesame")
    photos, labels = bundled_photos(2)
    for photo, label in zip(photos, labels.tolist(), strict=True):
        Path("photos", str(label)).mkdir(parents=True)
        to_pil_image(photo).save(f"photos/{label}/photo.png")
    network = write_model(command[2], photos, labels)

    def answer(pixels, request):
        if request.headers["Authorization"] != "Bearer sesame":
            return 401, {}, b""
        return {"predictions": [{"label": int(network(to_tensor(pixels.copy())[None]).argmax())}]}

    with serving(answer) if URL in command else nullcontext() as address:
        assert command[2] == URL or "://" not in command[2], "only the test's own server may be called"
        assert main([*(address if word == URL else word for word in command), "--queries", "4"]) == 0
    assert json.loads(Path("run/summary.json").read_text())["clean_accuracy"] == 1


def test_every_kind_has_a_command():
    kinds = {re.sub(r":.*|.*(?=\.\w+$)", "", line[2].partition(":")[0]) for line in COMMANDS}
    assert kinds == {"timm", "torchvision", "hf", ".onnx", ".pt2", ".keras", "my_code", "https"}
