"""Read each data file once per process, and name it if it is damaged."""

import functools
import gzip
import io
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
PathLike = str | os.PathLike[str]

DAMAGE = (ValueError, EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError, zipfile.BadZipFile)


def fingerprint(path: Path) -> tuple[int, int, int]:
    """Changes when the file does, so that a cache keyed on it is never stale."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_once(read: Callable[..., T]) -> Callable[..., T]:
    """Decorate a function of paths, so that it runs again only if one of the files changes."""
    cached = functools.lru_cache(maxsize=8)(lambda paths, _: read(*paths))
    return functools.wraps(read)(lambda *paths: cached(paths, tuple(map(fingerprint, paths))))


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    """Turn what a decoder raises for a downloaded file into an error that names the file."""
    try:
        yield
    except DAMAGE as error:
        raise ValueError(
            f"{path} is truncated or damaged ({error}). Delete it to have it downloaded again."
        ) from error


def data_reader(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Decorate the reader of one downloaded file with both of the above."""

    @functools.wraps(read)
    def named(path: Path) -> T:
        with naming_damage(path):
            return read(path)

    return read_once(named)


def read_archive(path: Path) -> dict[str, bytes]:
    """The files in a .tar.gz, sorted by name. Nothing is unpacked to disk."""
    # Decompressing it whole checks gzip's CRC, which tarfile alone never reaches.
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(path.read_bytes()))) as archive:
        members = sorted(filter(tarfile.TarInfo.isfile, archive), key=lambda member: member.name)
        return {m.name: file.read() for m in members if (file := archive.extractfile(m))}
