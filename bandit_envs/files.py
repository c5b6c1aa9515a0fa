"""Read each data file once per process, and name it if it is damaged."""

import functools
import gzip
import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

DAMAGE = (ValueError, EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError, zipfile.BadZipFile)


def fingerprint(path: Path) -> tuple[int, int, int]:
    """Changes when the file does, so that a cache keyed on it is never stale."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def data_reader(read: Callable[[Path], T]) -> Callable[[Path], T]:
    """Decorate a file's reader with a cache, and with an error that names the file."""

    @functools.lru_cache(maxsize=8)
    def cached(path: Path, _: object) -> T:
        try:
            return read(path)
        except DAMAGE as error:
            raise ValueError(
                f"{path} is truncated or damaged ({error}). Delete it to have it downloaded again."
            ) from error

    return functools.wraps(read)(lambda path: cached(path, fingerprint(path)))


def read_archive(path: Path) -> dict[str, bytes]:
    """The files in a .tar.gz, sorted by name. Nothing is unpacked to disk."""
    # Decompressing it whole checks gzip's CRC, which tarfile alone never reaches.
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(path.read_bytes()))) as archive:
        members = sorted(filter(tarfile.TarInfo.isfile, archive), key=lambda member: member.name)
        return {m.name: file.read() for m in members if (file := archive.extractfile(m))}
