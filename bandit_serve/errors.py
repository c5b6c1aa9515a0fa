"""What serving raises beside ValueError and OSError."""

from collections.abc import Iterator
from contextlib import contextmanager


class NotFound(ValueError, LookupError):
    """There is no such page or item."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around imports that only an extra provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}: this needs the extra, pip install '.[{extra}]'") from error
