"""The checkpoint format: a safetensors file, with a JSON header and a checksum in its metadata."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch
import xxhash

from agents.files import atomic_write

FORMAT = "cnn-ucb agent"
VERSION = 3

Tree = dict[str, Any]


def write(path: str | os.PathLike[str], header: Tree, state: Tree) -> None:
    """Both are nested dicts and lists of plain values, NumPy arrays and tensors."""
    tensors: dict[str, torch.Tensor] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        key, kind = str(len(tensors)), "$tensor"
        if isinstance(value, np.ndarray):
            value, kind = torch.from_numpy(np.require(value, requirements=["C", "W"])), "$array"
        if not isinstance(value, torch.Tensor):
            raise ValueError(
                f"cannot save a {type(value).__name__}: an agent's state may hold only numbers, "
                "text, lists, dicts, arrays and tensors"
            )
        tensors[key] = value.detach().cpu().contiguous()
        return {kind: key}

    text = json.dumps(_mark({"header": header, "state": state}), default=set_aside)
    metadata = {"format": FORMAT, "version": str(VERSION), "json": text}
    metadata["checksum"] = checksum(tensors, text)
    with atomic_write(path) as temporary:
        try:
            safetensors.numpy.save_file(
                {k: v.numpy() for k, v in tensors.items()}, temporary, metadata
            )
        except safetensors.SafetensorError as error:
            raise OSError(f"cannot write {path}: {error}") from error


def read(path: str | os.PathLike[str]) -> tuple[int, Tree, Tree]:
    """The format's version, the header and the state, with tensors on the CPU."""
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
    if metadata.get("version") not in [str(version) for version in range(1, VERSION + 1)]:
        raise ValueError(
            f"{path} has format version {metadata.get('version')} and this release reads "
            f"up to version {VERSION}: it needs a newer cnn-ucb"
        )
    if metadata.get("checksum") != checksum(tensors, metadata.get("json", "")):
        raise ValueError(f"{path} is damaged: its checksum does not match")

    def unmark(entry: Tree) -> Any:
        if "$array" in entry:
            return tensors[entry["$array"]].numpy()
        if "$tensor" in entry:
            return tensors[entry["$tensor"]]
        if "$tuple" in entry:
            return tuple(entry["$tuple"])
        return dict(entry["$pairs"]) if "$pairs" in entry else entry

    content = json.loads(metadata["json"], object_hook=unmark)
    # Versions 1 and 2 have a flat state, whose tensors are stored under their own names.
    state = content["state"] if "state" in content else content["plain"] | tensors
    return int(metadata["version"]), content["header"], state


def _mark(value: Any) -> Any:
    """Mark what JSON would silently change: tuples, and keys that are not text."""
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _mark(part) for key, part in value.items()}
        return {"$pairs": [[_mark(key), _mark(part)] for key, part in value.items()]}
    if isinstance(value, tuple):
        return {"$tuple": _mark(list(value))}
    return list(map(_mark, value)) if isinstance(value, list) else value


def checksum(tensors: dict[str, torch.Tensor], text: str = "") -> str:
    digest = xxhash.xxh3_128(text.encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key}{tuple(tensor.shape)}{tensor.dtype}".encode())
        if tensor.numel():
            digest.update(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return digest.hexdigest()
