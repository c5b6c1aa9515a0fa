"""The small JPEG of each item's picture, which the agent, the dashboard and exports all use."""

import io
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from bandit_envs.readers.decoding import UnreadablePicture, read_picture

SIDE = 256


def thumbnail(picture: Any) -> bytes:
    """Of a path, a file's bytes, a PIL image or uint8 pixels. It holds none of their metadata."""
    if isinstance(picture, str | os.PathLike):
        return _of_file(Path(picture).expanduser())
    if isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.ndim in (2, 3):
        channels_first = picture.ndim == 3 and len(picture) == 3
        picture = Image.fromarray(picture.transpose(1, 2, 0) if channels_first else picture)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "picture")
        if isinstance(picture, Image.Image):
            picture.save(path, "TIFF")
        elif isinstance(picture, bytes | bytearray):
            path.write_bytes(picture)
        else:
            raise ValueError("a picture must be a path, bytes, a PIL image or an array of uint8")
        try:
            return _of_file(path)
        except UnreadablePicture as error:
            raise ValueError(f"cannot read the picture: {error.args[1]}") from None


def _of_file(path: Path) -> bytes:
    square = Image.fromarray(read_picture(path, SIDE).transpose(1, 2, 0))
    with Image.open(path) as original:
        on_its_side = original.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = np.array(original.size[::-1] if on_its_side else original.size)
    width, height = (size * min(1, SIDE / size.max())).round().clip(min=1).astype(int).tolist()
    file = io.BytesIO()
    square.resize((width, height), Image.Resampling.LANCZOS).save(file, "JPEG", quality=90)
    return file.getvalue()
