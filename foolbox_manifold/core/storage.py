"""Stored files: safetensors with a kind and a format version, written atomically and never unpickled."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"
PathLike = str | os.PathLike[str]
_HEADER_KEY = "foolbox_manifold"


def write_atomically(path: PathLike, content: bytes) -> None:
    """A reader sees the old file or the whole new one, even if this process is killed."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def stamped(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format_version": FORMAT_VERSION, **fields}


def unstamped(path: PathLike, kind: str, text: str | bytes) -> dict[str, Any]:
    """The fields of a JSON document that `stamped` made."""
    try:
        fields = dict(json.loads(text))
        found, version = fields.pop("kind"), fields.pop("format_version")
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} is truncated, or is not a foolbox-manifold {kind} file") from error
    if found != kind:
        raise ValueError(f"{path} is a foolbox-manifold {found} file, not the {kind} file expected")
    if version != FORMAT_VERSION:
        raise ValueError(f"{path} has format version {version}; upgrade foolbox-manifold to open it")
    return fields


def save_tensors(path: PathLike, kind: str, tensors: dict[str, Tensor], **fields: Any) -> None:
    # Copies, since safetensors refuses tensors that share memory.
    owned = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(owned, {_HEADER_KEY: json.dumps(stamped(kind, fields))}))


def load_tensors(path: PathLike, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no {kind} file at {path}")
    try:
        with safetensors.safe_open(path, "pt") as file:
            fields = unstamped(path, kind, (file.metadata() or {}).get(_HEADER_KEY, ""))
            # Copies, so that nothing stays mapped to a file that may be replaced.
            return {name: file.get_tensor(name).clone() for name in list(file.keys())}, fields
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated, or is not a foolbox-manifold {kind} file") from error
