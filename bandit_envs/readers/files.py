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
from typing import Any, TypeVar

T = TypeVar("T")
PathLike = str | os.PathLike[str]

DAMAGE = (ValueError, EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError, zipfile.BadZipFile)


def fingerprint(path: Path) -> tuple[int, int, int]:
    """Changes when the file does, so that a cache keyed on it is never stale."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def as_source(source: Any) -> Any:
    """A file's name as a `Path`. Anything else, such as a data frame, stays as it is."""
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else source


def read_once(read: Callable[..., T]) -> Callable[..., T]:
    """Decorate a function of paths, so that it runs again only if one of the files changes.

    A data frame has no such sign of change, so one that is passed is always read.
    """

    @functools.lru_cache(maxsize=5)  # CIFAR-10 has five training files.
    def cached(_fingerprints: object, *given: Any, **options: Any) -> T:
        return read(*given, **options)

    @functools.wraps(read)
    def once(*given: Any, **options: Any) -> T:
        if not all(isinstance(value, Path | tuple | str | int | None) for value in given):
            return read(*given, **options)
        return cached(
            tuple(fingerprint(x) for x in given if isinstance(x, Path)), *given, **options
        )

    return once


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
