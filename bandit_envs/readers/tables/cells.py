"""Arrow's many types of column, brought down to numbers, text and lists."""

import uuid

import pyarrow as pa
import pyarrow.compute as pc


def plain(cells: pa.Array) -> pa.Array:
    """
    >>> plain(pa.array([b"\\xff\\x00", None])).to_pylist(), plain(pa.array([True])).to_pylist()
    (['ff00', None], ['true'])
    """
    if pa.types.is_dictionary(cells.type):
        return plain(cells.dictionary_decode())
    if cells.type == pa.uuid():
        return spelt([cell and uuid.UUID(bytes=cell) for cell in cells.storage.to_pylist()])
    if isinstance(cells.type, pa.BaseExtensionType):
        return plain(cells.storage)
    if pa.types.is_decimal(cells.type) and cells.type.scale > 0:  # As text, 1.200 is ambiguous.
        return cells.cast(pa.string()).cast(pa.float64())
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_nested)
    if any(is_kind(cells.type) for is_kind in kinds):
        return cells
    try:
        return trimmed(cells.cast(pa.large_string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Such as bytes that are no text.
        return spelt([c.hex() if isinstance(c, bytes) else c for c in cells.to_pylist()])


def trimmed(cells: pa.Array) -> pa.Array:
    """Text without the spaces and quotes around it, and null where that leaves nothing."""
    cells = pc.utf8_trim(cells, ' \t\r\n\0\xa0"')
    return pc.if_else(pc.equal(cells, ""), None, cells)


def spelt(values: list[object]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.large_string())
