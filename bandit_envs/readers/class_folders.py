"""A folder of class folders of pictures, held in bounded memory."""

import functools
import math
import warnings
from pathlib import Path

import numpy as np

from bandit_envs.readers import pictures
from bandit_envs.readers.decoding import read_picture
from bandit_envs.readers.examples import Examples
from bandit_envs.readers.files import PathLike, fingerprint


class PictureFiles:
    """Pictures by index. Those that don't fit in memory are checked now and decoded when needed."""

    def __init__(self, paths: tuple[Path, ...], size: int) -> None:
        self.shape = (len(paths), *pictures.picture_shape(size))
        self._paths = paths
        room = pictures.MEMORY // math.prod(self.shape[1:])
        self._held = pictures.load_pictures(paths[:room], size)
        for _ in pictures.decode_all(paths[room:], size, "Checking the other pictures"):
            pass

    def __getitem__(self, index: int) -> np.ndarray:
        if index < len(self._held):
            return self._held[index]
        return read_picture(self._paths[index], self.shape[-1])


def read_class_folders(root: PathLike, size: int) -> tuple[list[Path], Examples]:
    """The pictures' paths, and the pictures labelled with their folder directly under `root`."""
    root = Path(root).expanduser().absolute()
    found = pictures.find_pictures(root)
    paths = [path for path in found if path.parent != root]
    depth = len(root.parts)
    classes, labels = np.unique([path.parts[depth] for path in paths], return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"{root} must hold at least two class folders of pictures, not {classes.tolist()}"
        )
    if loose := len(found) - len(paths):
        warnings.warn(f"left out {loose} picture(s) in no class folder of {root}", stacklevel=2)
    files = _open_once(tuple(paths), size, hash(tuple(map(fingerprint, paths))))
    return paths, Examples(files, labels, classes.tolist())


@functools.lru_cache(maxsize=2)
def _open_once(paths: tuple[Path, ...], size: int, _fingerprint: int) -> PictureFiles:
    return PictureFiles(paths, size)
