"""The commands of the tutorials and of the README, run as they are written, on a small model."""

import io
import json
import re
import shlex
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from foolbox_manifold.cli import GATE_FAILED, main

from .models import Linear

ROOT = Path(__file__).parents[1]
NAMES = ["ant", "bee", "cow", "dog"]


def commands(page, after=""):
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", "")
    lines = re.findall(r"^    foolbox-manifold (.*)", text[text.index(after) :], re.M)
    assert lines
    return [shlex.split(line) for line in lines]


def summary(folder):
    return json.loads(Path(folder, "summary.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def workplace(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = (model.data(10)[0] * 255).round().astype(np.uint8)
    for number, (image, label) in enumerate(zip(pixels, model.labels(pixels / 255), strict=True)):
        for folder in (Path(root, NAMES[label]) for root in ("test-images", "photos")):
            folder.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.transpose(1, 2, 0)).save(folder / f"{number}.png")
    older = Linear()
    older.weights += 0.1 * Linear(seed=1).weights
    example, axes = torch.zeros(2, 3, 8, 8), {0: torch.export.Dim.AUTO}
    for file, each in {"model.pt2": model, "old.pt2": older}.items():
        torch.export.save(torch.export.export(each.module(), (example,), dynamic_shapes=[axes]), file)
    torch.onnx.export(model.module(), (example,), "model.onnx", dynamic_shapes=[axes])


def test_signing_off_a_model():
    *steps, gate = commands("docs/signing-off.md")
    assert [main(step) for step in steps] == [0] * len(steps)
    assert (summary("run")["budgets"], summary("run")["masked_gradients"]) == ([1000, 2000], False)
    assert Path("comparison.html").exists()
    assert main(gate) == GATE_FAILED


def test_the_readmes_command():
    (command,) = commands("README.md")
    assert main(command) == 0
    assert summary("run")["clean_accuracy"] == 1


def test_the_command_pages_targets_and_attacks():
    for number, command in enumerate(commands("docs/command.md", after="## Targeted runs")):
        assert main([*command, "--queries", "60", "--out", str(number)]) == 0
    assert summary("0")["targeted"]
    assert len(summary("1")["statuses"]) == 3


def test_testing_a_paid_service(model, monkeypatch):
    class Service(BaseHTTPRequestHandler):
        def do_POST(self):
            pixels = np.asarray(Image.open(io.BytesIO(self.rfile.read(int(self.headers["Content-Length"])))))
            reply = {"predictions": [{"label": NAMES[model(pixels.transpose(2, 0, 1)[None] / 255).argmax()]}]}
            self.send_response(200 if self.headers["Authorization"] == "Bearer s3cret" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    monkeypatch.setenv("TOKEN", "s3cret")
    with Server(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        local = {
            "https://example.com/classify": f"http://127.0.0.1:{server.server_port}",
            "3x224x224": "3x8x8",
            "8/255": "1/255",
        }
        try:
            for command in commands("docs/paid-service.md"):
                assert command[command.index("--model") + 1] in local
                assert main([local.get(word, word) for word in command]) == 0
        finally:
            server.shutdown()
    assert model.queries == summary("trial")["queries_spent"] + summary("run")["queries_spent"] <= 3200
    assert summary("run")["queries_spent"] > 2000
    assert list(Path("run").glob("results/*/*.png"))
