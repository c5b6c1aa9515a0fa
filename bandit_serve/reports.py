"""What has been learnt, as figures for people."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import betaincinv

from agents.models.clicks.belief import ClickBelief
from bandit_serve.ledger import Ledger
from bandit_serve.settings import ShopSettings
from bandit_serve.shelf import Knowledge, Shelf

Z = 1.96


def item_stats(
    shelf: Shelf, late: dict[str, int], rows: np.ndarray | None = None
) -> list[dict[str, Any]]:
    """A dict for each of these rows of the catalogue, or for all."""
    known, ids = shelf.known, shelf.known.ranker.ids
    counts = known.tally.for_items(len(ids))
    rows = np.arange(len(ids)) if rows is None else rows
    share = counts[rows, 0] / max(1, counts[:, 0].sum())
    columns = np.column_stack([rows, counts[rows, :2], *_rates(known, rows, counts), share])
    return [
        {"id": (name := ids[int(row)]), "impressions": int(impressions), "reward": reward}
        | {"estimate": estimate, "low": low, "high": high, "share": share}
        | {"late": late.get(name, 0), "live": shelf.live.get(name, True)}
        for row, impressions, reward, estimate, low, high, share in columns.tolist()
    ]


def overview(
    shelf: Shelf, ledger: Ledger, settings: ShopSettings, most: int, best: bool
) -> dict[str, Any]:
    known, late = shelf.known, ledger.pages.count_late()
    counts = known.tally.for_items(len(known.rows))
    rows = shelf.live_rows if best and len(shelf.live_rows) else np.arange(len(counts))
    merit = _rates(known, rows, counts)[0] if best else counts[:, 0]
    items = item_stats(shelf, late, rows[np.argsort(-merit, kind="stable")[:most]])
    described = ledger.items.describe([item["id"] for item in items])
    details = {name: {"fields": fields, "picture": digest} for name, fields, digest in described}
    return {
        "agent": settings.agent,
        "clicks": (known.tally.lowest, known.tally.highest) == (0, 1),
        "item_count": len(known.rows),
        "live_count": len(shelf.live_rows),
        "impressions": int(counts[:, 0].sum()),
        "reward": float(counts[:, 1].sum()),
        "waiting": ledger.pages.count_waiting(),
        "late": sum(late.values()),
        "lift": _lift(known),
        "period_seconds": known.tally.seconds,
        "periods": known.tally.periods.tolist(),
        "visitor_features": [name for f in known.visitors.features for name in f.names],
        "visitor_fields_left_out": known.visitors.left_out,
        "items": [item | details[item["id"]] for item in items],
    }


def _rates(known: Knowledge, rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each item's expected reward in the first slot, and the ends of its 95% interval."""
    if known.ranker.forecast:
        belief = known.ranker.belief(rows, known.tally.average_visitor(known.visitors.size))
        assert isinstance(belief, ClickBelief)
        centre, deviation = belief.logits[:2]
        low, high = belief.to_reward(centre + np.outer([-Z, Z], deviation))
        return (
            belief.reward[0],
            np.minimum(low, belief.reward[0]),
            np.maximum(high, belief.reward[0]),
        )
    # Other models' widths are not those of a 95% interval, so the item's own record speaks.
    least, span = known.tally.lowest, known.tally.highest - known.tally.lowest
    shown, paid, seen = counts[rows].T
    clicks = ((paid - least * shown) / span).clip(min=0)
    wins, losses = clicks + 0.5, (seen - clicks).clip(min=0) + 0.5
    rates = wins / (wins + losses), betaincinv(wins, losses, 0.025), betaincinv(wins, losses, 0.975)
    return tuple(least + span * rate for rate in rates)


@lru_cache(maxsize=1)
def _lift(known: Knowledge) -> dict[str, Any]:
    """The reward an impression above that of showing the candidates at random."""
    random, rewards = known.tally.at_random(), known.tally.latest[:, 0]
    if random.lift is None or random.lift_interval is None:
        return {"reason": random.reason}
    high, low = (-end for end in random.lift_interval)
    found = {"impressions": len(rewards), "served": float(rewards.mean()), "random": random.value}
    return found | {"value": -random.lift, "low": low, "high": high}
