"""The record of every page, reward and item, in SQLite or PostgreSQL."""

from bandit_serve.errors import needing

with needing("serve"):
    from bandit_serve.ledger.items import Item
    from bandit_serve.ledger.ledger import Ledger

__all__ = ["Item", "Ledger"]
