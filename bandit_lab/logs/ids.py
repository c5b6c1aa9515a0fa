"""Arms' ids as a log spells them, alone and in lists."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bandit_envs.readers.tables import LIST_SEPARATOR
from bandit_envs.readers.tables.table import as_id, without_leading_zeros

ESCAPED = "\\" + LIST_SEPARATOR
_STAND_IN = "\x1f"


def log_id(text: str) -> str:
    """An id as it is read back from a log, whose cells lose the spaces and quotes around them."""
    return as_id(text.strip(' \t\r\n\0\xa0"'))


def log_ids(names: Sequence[str]) -> list[str]:
    """Each as `log_id` has it, but for those that it would make one.

    >>> log_ids(["1", "1.0", "2.0"])
    ['1', '1.0', '2']
    """
    ids = list(map(log_id, names))
    counts = Counter(ids)
    return [id if counts[id] == 1 else name for id, name in zip(ids, names, strict=True)]


def join_ids(ids: Iterable[str]) -> str:
    return LIST_SEPARATOR.join(name.replace(LIST_SEPARATOR, ESCAPED) for name in ids)


def split_ids(
    lists: pa.Array, as_written: Collection[str] = ()
) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The distinct ids in these lists; and for each entry, its list and its index among the ids.

    >>> split_ids(pa.array([join_ids(["a", "b|c"]), "a|"]))
    (['a', 'b|c'], array([0, 0, 1]), array([0, 1, 0]))
    """
    parts = pc.split_pattern(pc.replace_substring(lists, ESCAPED, _STAND_IN), LIST_SEPARATOR)
    entries, index = parts.flatten().dictionary_encode(), {"": -1}
    texts = [t.replace(_STAND_IN, LIST_SEPARATOR).strip() for t in entries.dictionary.to_pylist()]
    names = [text if text in as_written else log_id(text) for text in texts]
    codes = np.array([index.setdefault(name, len(index) - 1) for name in names], int)
    codes = codes[entries.indices.to_numpy()]
    return list(index)[1:], pc.list_parent_indices(parts).to_numpy()[codes >= 0], codes[codes >= 0]


def check_ids(ids: Iterable[str], known: Iterable[str] = ()) -> None:
    """Refuse ids that would not be read back from a log as the same arms, beside those known."""
    seen = {log_id(name): name for name in known}
    for name in ids:
        if not log_id(name) or re.search(r"[\0-\x1f\ud800-\udfff]|\\$", name):
            raise ValueError(
                f"{name!r} cannot be an id: it is blank, ends in \\, or holds what is not text"
            )
        if (other := seen.setdefault(log_id(name), name)) != name:
            raise ValueError(f"a log cannot tell the id {name!r} from {other!r}")


def lookalikes(ids: Iterable[str], known: Iterable[str], source: object) -> str:
    """A complaint if an id differs only in spelling from a known one; otherwise ""."""
    seen = {_plain(name): name for name in sorted(known, reverse=True)}
    for name in ids:
        if (other := seen.get(_plain(name), name)) != name:
            return (
                f"{source}: the arms {name!a} and {other!a} differ only in case or a final full "
                "stop, or in spaces, leading zeros or the form of their characters. Spell them "
                "alike if they are one arm, or list both in the arms file"
            )
    return ""


def in_order(ids: Iterable[str]) -> list[str]:
    """As environments order their classes, so that an agent from one keeps its actions.

    >>> in_order({"10", "2", "-1"}), in_order({"cat", "bird"})
    (['-1', '2', '10'], ['bird', 'cat'])
    """
    ids = sorted(ids)
    return sorted(ids, key=int) if all(re.fullmatch(r"-?[0-9]+", id) for id in ids) else ids


def _plain(name: str) -> str:
    if not name.isascii():
        visible = (
            c for c in unicodedata.normalize("NFKC", name) if unicodedata.category(c) != "Cf"
        )
        name = "".join(visible)
    return without_leading_zeros(as_id(" ".join(name.casefold().split()).removesuffix(".")))
