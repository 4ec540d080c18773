"""What the tests of each kind of model share."""

import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cloudpickle
import numpy as np
import torch
from art.estimators.classification import PyTorchClassifier
from PIL import Image

import foolbox_manifold as fm
from foolbox_manifold.evaluation.models.loading import load_victim
from foolbox_manifold.evaluation.models.options import ModelOptions


def load(model, **options):
    return load_victim(model, ModelOptions(**options), np.empty(0))


def labels_from(victim, x):
    with victim.undisturbed():
        return victim.predict(torch.as_tensor(x)).tolist()


def sent_to_a_worker(victim):
    return cloudpickle.loads(cloudpickle.dumps(victim))


def evaluate(*args, **settings):
    return fm.evaluate(*args, **{"queries": [40], "verbose": False, **settings})


class Then(torch.nn.Module):
    """A network, and what is done to its output."""

    def __init__(self, network, after):
        super().__init__()
        self.network, self.after = network, after
        self.eval()

    def forward(self, x):
        return self.after(self.network(x))


def in_art(network, shape=(3, 8, 8), **settings):
    return PyTorchClassifier(network, torch.nn.CrossEntropyLoss(), shape, 4, clip_values=(0, 1), **settings)


def small_network(seed=0):
    """For (3, 8, 8) inputs, with 16 features and 4 classes."""
    torch.manual_seed(seed)
    nn = torch.nn
    body = nn.Sequential(nn.Conv2d(3, 4, 5, 3, bias=False), nn.BatchNorm2d(4), nn.Flatten(), nn.Dropout())
    head = nn.Linear(16, 4, bias=False)
    body[0].weight.data -= body[0].weight.data.mean((1, 2, 3), keepdim=True)
    return nn.Sequential(body, head).eval()


def small_images(count=12):
    return torch.rand(count, 3, 8, 8, generator=torch.Generator().manual_seed(0))


@contextmanager
def serving(answer):
    """An HTTP server on loopback. `answer(pixels, request)` gives JSON, or (status, headers, bytes)."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_POST(self):
            pixels = np.asarray(Image.open(io.BytesIO(self.rfile.read(int(self.headers["Content-Length"])))))
            reply = answer(pixels, self)
            status, headers, body = reply if isinstance(reply, tuple) else (200, {}, json.dumps(reply).encode())
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
