"""The ledger's tables. Columns of lists and dicts hold JSON."""

import sqlalchemy as sa

FORMAT = 1

metadata = sa.MetaData()


def _table(name: str, key: list[str], /, **columns: type[sa.types.TypeEngine]) -> sa.Table:
    parts = [sa.Column(n, t, primary_key=n in key, autoincrement=False) for n, t in columns.items()]
    return sa.Table(f"bandit_{name}", metadata, *parts)


# One row. `step` and `revision` are the latest; `snapshot` holds the steps up to `snapshot_step`.
shop = _table(
    "shop",
    ["name"],
    name=sa.Text,
    format=sa.Integer,
    settings=sa.Text,
    openings=sa.BigInteger,
    step=sa.BigInteger,
    revision=sa.BigInteger,
    snapshot=sa.Text,
    snapshot_step=sa.BigInteger,
)

# An id starts with the page's time. With no `candidates`, all that was live at `revision` was one.
pages = _table(
    "pages",
    ["id"],
    id=sa.Text,
    visitor=sa.Text,
    candidates=sa.Text,
    revision=sa.BigInteger,
    offered=sa.Integer,
    shown=sa.Text,
    propensities=sa.Text,
    learnt=sa.Boolean,
)
rewards = _table(
    "rewards", ["page", "slot"], page=sa.Text, slot=sa.Integer, value=sa.Double, late=sa.Boolean
)
late = _table("late", ["item"], item=sa.Text, rewards=sa.BigInteger)

# `listed` is the fingerprint of the item's row in the catalogue that was last passed.
items = _table("items", ["id"], id=sa.Text, fields=sa.Text, picture=sa.Text, listed=sa.Text)
changes = _table(
    "changes", ["revision", "item"], revision=sa.BigInteger, item=sa.Text, live=sa.Boolean
)
pictures = _table("pictures", ["digest"], digest=sa.Text, data=sa.LargeBinary)

# Every process gives its agent these steps in order, so all agents learn the same, and each once.
steps = _table("steps", ["number"], number=sa.BigInteger, time=sa.Double, body=sa.Text)
snapshots = _table(
    "snapshots",
    ["name", "part"],
    name=sa.Text,
    part=sa.Integer,
    step=sa.BigInteger,
    data=sa.LargeBinary,
)

waiting = ~pages.c.learnt
sa.Index("bandit_waiting", pages.c.id, sqlite_where=waiting, postgresql_where=waiting)
