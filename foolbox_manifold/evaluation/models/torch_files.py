"""`torch.export` programs and their files."""

import io
import zipfile
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import torch
from torch import nn
from torch.export.passes import move_to_device_pass

from ...core.devices import best_device
from ...core.fingerprints import digest
from ...core.messages import in_brief
from .normalisation import Normalisation
from .options import ModelOptions
from .torch_modules import Network
from .victim import Victim

ONLY_WEIGHTS = (
    "give a checkpoint as weights (--weights) beside timm:NAME or torchvision:NAME, or build the model in "
    "module:callable"
)


def from_torch_file(path: Path, options: ModelOptions) -> Victim:
    content = path.read_bytes()
    try:
        members = {PurePosixPath(name).name for name in zipfile.ZipFile(io.BytesIO(content)).namelist()}
    except zipfile.BadZipFile:
        members = set()
    if members & {"archive_format", "serialized_exported_program.json"}:
        return _from_archive(content, path.name, options)
    if "constants.pkl" in members:
        raise ValueError(
            f"{path} is a TorchScript file, which PyTorch no longer loads; save the model with torch.export.save or "
            "as ONNX, or build it in module:callable"
        )
    raise ValueError(f"{path} is not a whole torch.export file; {ONLY_WEIGHTS}")


def from_program(program: torch.export.ExportedProgram, name: str, options: ModelOptions) -> Victim:
    torch.export.save(program, file := io.BytesIO())
    return replace(_from_archive(file.getvalue(), name, options), digest=None)


def _from_archive(content: bytes, name: str, options: ModelOptions) -> Victim:
    options.allow("a torch.export model", "mean", "std")
    bounds = options.bounds or (0, 1)
    network = Network(partial(_load, content), best_device(options.device), Normalisation.of(options, bounds), bounds)
    try:
        module = network.module
    except Exception as error:
        raise ValueError(f"cannot load the model {name}: {in_brief(error)}") from error
    return network.victim(name, digest(content), module)


def _load(content: bytes, device: torch.device) -> nn.Module:
    return move_to_device_pass(torch.export.load(io.BytesIO(content)), device).module()
