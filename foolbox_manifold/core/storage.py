"""Stored files: safetensors with a kind and a format version, written atomically and never unpickled."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

FORMAT_VERSION = 2
PARTIAL_SUFFIX = ".partial"
type PathLike = str | os.PathLike[str]
_HEADER_KEY = "foolbox_manifold"


class NewerFormatError(ValueError):
    """A later release wrote the file. It is not damaged, so it must not be replaced."""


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


def append_to(path: Path, content: bytes) -> None:
    """Straight to the system, so that a kill loses nothing. It runs for nearly every query, so it skips `open`."""
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
    try:
        file = os.open(path, flags, 0o666)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, flags, 0o666)
    try:
        while content:
            content = content[os.write(file, content) :]
    finally:
        os.close(file)


def stamped(kind: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"kind": kind, "format_version": FORMAT_VERSION, **fields}


def unstamped(path: PathLike, kind: str, text: str | bytes) -> dict[str, Any]:
    """The fields of a JSON document that `stamped` made, in this release or an earlier one."""
    try:
        fields = dict(json.loads(text))
        found, version = fields.pop("kind"), fields["format_version"]
    except (ValueError, TypeError, KeyError) as error:
        raise ValueError(f"{path} is truncated, or is not a foolbox-manifold {kind} file") from error
    if found != kind:
        raise ValueError(f"{path} is a foolbox-manifold {found} file, not the {kind} file expected")
    if version not in range(1, FORMAT_VERSION + 1):
        raise NewerFormatError(f"{path} has format version {version}; upgrade foolbox-manifold to open it")
    return fields


def packed(kind: str, tensors: dict[str, Tensor], **fields: Any) -> bytes:
    # Copies, since safetensors refuses tensors that share memory.
    owned = {name: tensor.cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(owned, {_HEADER_KEY: json.dumps(stamped(kind, fields))})


def unpacked(path: PathLike, kind: str, content: bytes) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """What `packed` made. `path` is for errors."""
    try:
        tensors = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is truncated, or is not a foolbox-manifold {kind} file") from error
    # safetensors reads metadata from files only. Its header is JSON, after eight bytes that give its length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return tensors, unstamped(path, kind, header.get("__metadata__", {}).get(_HEADER_KEY, ""))


def save_tensors(path: PathLike, kind: str, tensors: dict[str, Tensor], **fields: Any) -> None:
    write_atomically(path, packed(kind, tensors, **fields))


def load_tensors(path: PathLike, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no {kind} file at {path}")
    return unpacked(path, kind, Path(path).read_bytes())
