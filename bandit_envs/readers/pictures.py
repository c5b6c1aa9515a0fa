"""Picture files as arms."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from bandit_envs.checks import check_count
from bandit_envs.readers.files import PathLike

SIZE = 128
MAX_SIZE = 2048
MEMORY = 2**28  # Bytes of decoded pictures to hold in memory.
THREADS = 4

# HEIC cannot be read. It is listed so that a phone's photos are refused, not silently left out.
SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif"),
    *(".gif", ".bmp", ".tif", ".tiff", ".heic", ".heif"),
}
HIDDEN = (".", "__MACOSX", "@eaDir")


def find_pictures(folder: PathLike) -> list[Path]:
    """The picture files at any depth under `folder`, in the order that `load_pictures` uses."""
    root = Path(folder).expanduser()
    paths = list(_walk(root, above=()))
    if not paths:
        raise ValueError(f"{root} holds no pictures ({' '.join(sorted(SUFFIXES))})")
    return paths


def load_pictures(paths_or_folder: PathLike | Iterable[PathLike], size: int = SIZE) -> np.ndarray:
    """A folder, a file or a list of files as uint8 arms (N, 3, size, size), in the order given.

    More than `MEMORY` bytes of them come as an array that is mapped from a temporary file.
    """
    if isinstance(paths_or_folder, str | os.PathLike):
        path = Path(paths_or_folder).expanduser()
        paths = find_pictures(path) if path.is_dir() else [path]
    else:
        paths = [Path(path).expanduser() for path in paths_or_folder]
    row = np.dtype((np.uint8, picture_shape(size)))
    pictures = decode_all(paths, size, "Loading pictures")
    if len(paths) * row.itemsize <= MEMORY:
        return np.fromiter(pictures, row)
    with tempfile.TemporaryFile() as file:
        file.writelines(picture.tobytes() for picture in pictures)
        file.flush()
        return np.memmap(file, np.uint8, "r+", shape=(len(paths), *row.shape))


def picture_shape(size: int) -> tuple[int, int, int]:
    if check_count("size", size) > MAX_SIZE:
        raise ValueError(f"size must be at most {MAX_SIZE}, not {size}")
    return 3, size, size


def decode_all(paths: Sequence[Path], size: int, title: str) -> Iterator[np.ndarray]:
    """Each picture in turn, (3, size, size), with a progress bar if that takes over a second."""
    from PIL.Image import DecompressionBombWarning
    from tqdm import tqdm

    from bandit_envs.readers.decoding import read_picture

    batch = 16 * THREADS  # A pool given all paths at once would hold all their results.
    with (
        warnings.catch_warnings(action="ignore", category=DecompressionBombWarning),
        tqdm(desc=title, total=len(paths), unit=" pictures", delay=1) as progress,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        for start in range(0, len(paths), batch):
            for picture in pool.map(partial(read_picture, size=size), paths[start : start + batch]):
                progress.update()
                yield picture


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link back to a folder that holds it.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if entry.name.startswith(HIDDEN):
            continue
        if entry.is_dir():
            yield from _walk(path, (*above, real))
        elif path.suffix.lower() in SUFFIXES:
            yield path
