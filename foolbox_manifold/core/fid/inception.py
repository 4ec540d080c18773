"""pytorch-fid's Inception network, with a choice of weights."""

import hashlib
import pickle
from functools import lru_cache
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..checks import check_choice

DIMS = (64, 192, 768, 2048)
TORCHVISION_REPOSITORY = "timm/inception_v3.tv_in1k"
STANDARD_HASH = "6726825d"  # the start of the file's SHA-256, as its published name gives it
STANDARD_CLASSES = 1008
CHOICES = 'choose "pytorch-fid", "torchvision" or the path of a weights file'


class Inception(nn.Module):
    """Maps RGB images in 0..1 to the feature maps of one block. It holds no later block."""

    def __init__(self, dims: int, state: dict[str, Tensor]) -> None:
        from pytorch_fid import inception as standard
        from torchvision.models.inception import BasicConv2d, Inception3

        super().__init__()
        # pytorch-fid's own constructor takes no weights, and always downloads.
        with torch.device("meta"):
            net = Inception3(len(state["fc.bias"]), aux_logits=False, init_weights=False)
            if len(state["fc.bias"]) == STANDARD_CLASSES:
                for name, inputs, pooled in [("5b", 192, 32), ("5c", 256, 64), ("5d", 288, 64)]:
                    setattr(net, f"Mixed_{name}", standard.FIDInceptionA(inputs, pooled))
                for name, middle in [("6b", 128), ("6c", 160), ("6d", 160), ("6e", 192)]:
                    setattr(net, f"Mixed_{name}", standard.FIDInceptionC(768, middle))
                net.Mixed_7b, net.Mixed_7c = standard.FIDInceptionE_1(1280), standard.FIDInceptionE_2(2048)
        net.load_state_dict({k: v for k, v in state.items() if not k.startswith("AuxLogits")}, assign=True)
        names = [name for name, _ in net.named_children()]
        last = dict(zip(DIMS, ("maxpool1", "maxpool2", "Mixed_6e", "Mixed_7c"), strict=True))[dims]
        self.layers = nn.Sequential(*list(net.children())[: names.index(last) + 1]).eval()
        for module in list(self.layers.modules()):
            if isinstance(module, BasicConv2d):
                module.conv, module.bn = fuse_conv_bn_eval(module.conv, module.bn), nn.Identity()
        self.requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        if images.shape[1] not in (1, 3):
            raise ValueError(f"Inception takes grayscale or RGB images, not {images.shape[1]} channels")
        rgb = (2 * images - 1).expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)
        # Half precision would round away much of a small perturbation.
        with torch.autocast(images.device.type, enabled=False):
            maps: Tensor = self.layers(functional.interpolate(rgb, (299, 299), mode="bilinear"))
        return maps


def load_inception(dims: int, weights: str, device: torch.device) -> Inception:
    check_choice("dims", dims, DIMS)
    path = _weights_file(weights)
    return _load(dims, path, path.stat().st_mtime_ns, weights == "pytorch-fid", device)


@lru_cache(maxsize=2)
def _load(dims: int, path: Path, _modified: int, standard: bool, device: torch.device) -> Inception:
    if standard and not hashlib.sha256(path.read_bytes()).hexdigest().startswith(STANDARD_HASH):
        raise ValueError(f"{path} does not have the hash of the standard FID weights; delete it and retry")
    try:
        is_safetensors = path.suffix == ".safetensors"
        state = safetensors.torch.load_file(path) if is_safetensors else torch.load(path, "cpu", weights_only=True)
        return Inception(dims, state).to(device)
    except (
        safetensors.SafetensorError,
        pickle.UnpicklingError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
    ) as error:
        raise ValueError(f"{path} is truncated, or does not hold Inception-v3 weights; {CHOICES}") from error


@lru_cache
def _torchvision_file() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(TORCHVISION_REPOSITORY, "model.safetensors"))


def _weights_file(weights: str) -> Path:
    from pytorch_fid.inception import FID_WEIGHTS_URL

    try:
        if weights == "torchvision":
            return _torchvision_file()
        if weights == "pytorch-fid":
            path = Path(torch.hub.get_dir(), "checkpoints", Path(FID_WEIGHTS_URL).name)
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                torch.hub.download_url_to_file(FID_WEIGHTS_URL, str(path), STANDARD_HASH)
            return path
    except Exception as error:
        raise OSError(f"cannot download the {weights!r} FID weights ({error}); {CHOICES}") from error
    if not Path(weights).is_file():
        raise FileNotFoundError(f"there are no FID weights at {weights}; {CHOICES}")
    return Path(weights)
