"""Find a public data file in the data folder, or download it there."""

import os
from dataclasses import dataclass
from pathlib import Path

from bandit_envs.readers.files import PathLike

TIMEOUT = (3, 10)  # Seconds to connect, and to wait for more bytes.


@dataclass(frozen=True)
class Download:
    """A file's place under the data folder, the URLs of folders that hold it, and its checksum."""

    path: str
    mirrors: tuple[str, ...]
    checksum: str


def data_folder(data_dir: PathLike | None) -> Path:
    """`data_dir`, else $BANDIT_DATA_DIR, else the user's cache folder."""
    if chosen := data_dir or os.environ.get("BANDIT_DATA_DIR"):
        return Path(chosen).expanduser()
    import pooch

    return pooch.os_cache("cnn-ucb")


def fetch(download: Download, folder: Path) -> Path:
    """The file's path. One that is already there is trusted, and never replaced."""
    path = folder / download.path
    if path.exists():
        return path
    import pooch

    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**16, timeout=TIMEOUT)
    failures = []
    for mirror in download.mirrors:
        url = f"{mirror}/{path.name}"
        try:
            pooch.retrieve(url, download.checksum, path.name, path.parent, downloader=downloader)
            return path
        except (OSError, ValueError) as error:
            failures.append(f"{url} ({_reason(error)})")
    raise FileNotFoundError(
        f"{path.name} is missing and could not be downloaded from {' or '.join(failures)}. "
        f"Put it in {path.parent}, or set data_dir or BANDIT_DATA_DIR to a folder that has "
        f"{download.path}."
    )


def _reason(error: BaseException) -> str:
    """The root cause, which requests buries under several long messages."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error)
