"""The checkpoint format: a safetensors file, with a JSON header and a checksum in its metadata."""

import json
import os
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy
import torch
import xxhash

from agents.files import atomic_write

FORMAT = "cnn-ucb agent"
VERSION = 2
READABLE = "1", "2"  # Version 1 lacks some settings, whose defaults are what it played with.


def write(path: str | os.PathLike[str], header: dict[str, Any], state: dict[str, Any]) -> None:
    tensors = {key: v.cpu().contiguous() for key, v in state.items() if torch.is_tensor(v)}
    plain = {key: value for key, value in state.items() if key not in tensors}
    text = json.dumps({"header": header, "plain": plain})
    metadata = {"format": FORMAT, "version": str(VERSION), "json": text}
    metadata["checksum"] = checksum(tensors, text)
    with atomic_write(path) as temporary:
        try:
            safetensors.numpy.save_file(
                {k: v.numpy() for k, v in tensors.items()}, temporary, metadata
            )
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the state, with tensors on the CPU."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no saved agent at {path}")
    try:
        with safetensors.safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a saved agent: {error}") from error
    if metadata.get("format") != FORMAT:
        raise ValueError(f"{path} is damaged, or is not a saved agent")
    if metadata.get("version") not in READABLE:
        raise ValueError(
            f"{path} has format version {metadata.get('version')} and this release reads "
            f"up to version {VERSION}: it needs a newer cnn-ucb"
        )
    if metadata.get("checksum") != checksum(tensors, metadata.get("json", "")):
        raise ValueError(f"{path} is damaged: its checksum does not match")
    content = json.loads(metadata["json"])
    return content["header"], content["plain"] | tensors


def checksum(tensors: dict[str, torch.Tensor], text: str = "") -> str:
    digest = xxhash.xxh3_128(text.encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key}{tuple(tensor.shape)}{tensor.dtype}".encode())
        if tensor.numel():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
