"""Choose which item of a catalogue to show, and learn from noisy clicks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandit_envs.base import ROUNDS, Bandit, Observation
from bandit_envs.catalogue import Catalogue
from bandit_envs.circulation import Circulation
from bandit_envs.readers.catalogues import read_items
from bandit_envs.readers.pictures import SIZE, picture_shape
from bandit_envs.readers.tensors import without_tensors
from bandit_envs.spaces import ItemSpace


class CatalogueBandit(Bandit):
    """Items from the table at `path`, which has a `rate` column, or from `catalogue` and `rates`.

    Observation: an `ItemSpace` (arms,) of rows in a catalogue that lacks the rates.
    Action: a place in the observation.
    Reward: 1 for a click, which comes at the item's rate, else 0.

    With `live`, only that many items circulate at once, as in `VisualAdsBandit`. `arms` of them
    are offered at random. By default all are, in the catalogue's order. `drop`, `categorical`,
    `separator` and `decimal` are those of `read_catalogue`.

    For logs and benchmarks, `rates` (N,) holds the truth and `shown` (arms,) the rows on offer.
    """

    def __init__(
        self,
        path: Any = None,
        size: int = SIZE,
        *,
        catalogue: Catalogue | None = None,
        rates: ArrayLike | None = None,
        arms: int | None = None,
        live: int | None = None,
        drop: str | Sequence[str] = (),
        categorical: str | Sequence[str] = (),
        separator: str | None = None,
        decimal: str | None = None,
        world_seed: int = 0,
        rounds: int = ROUNDS,
        render_mode: str | None = None,
    ) -> None:
        if path is not None and catalogue is None and rates is None:
            if isinstance(path, str | Path) and Path(path).expanduser().is_dir():
                raise ValueError(f"{path} is a folder; path must be a table with a rate column")
            picture_shape(size)
            table, listing = read_items(path, drop, categorical, separator, decimal, ["rate"])
            rate = table.find("rate")
            rates = table.numbers(rate)
            table.refuse(rate, _is_no_rate(rates), "is not a click rate from 0 to 1")
            catalogue = listing.catalogue(listing.fit(), size)
        elif path is not None or not isinstance(catalogue, Catalogue) or rates is None:
            raise ValueError("give either path, a table with a rate column, or catalogue and rates")
        if len(catalogue) < 2:
            raise ValueError("a bandit needs at least two items, and the catalogue has one")
        self.catalogue, self.paths = catalogue, catalogue.paths
        self.rates = _checked_rates(rates, catalogue)
        self._circulation = Circulation(len(catalogue), live, arms, world_seed, "items")
        self._oldest = -1
        space = ItemSpace(catalogue, self._circulation.arms)
        super().__init__(space, self._circulation.arms, rounds, render_mode)

    def _draw(self) -> tuple[Observation, np.ndarray]:
        circulation = self._circulation
        if circulation.arms < circulation.live:
            self.shown = circulation.draw(self.played, self.rounds, self.np_random)
            return self.shown.copy(), self.rates[self.shown]
        live = circulation.current(self.played, self.rounds)
        if live[0] != self._oldest:  # The offer changes only when an item retires.
            self._oldest, self.shown = live[0], np.sort(live)
            self._shown_rates = self.rates[self.shown]
        return self.shown.copy(), self._shown_rates

    def _pay(self, expected: float) -> float:
        return float(self.np_random.random() < expected)


def _is_no_rate(values: np.ndarray) -> np.ndarray:
    return ~((values >= 0) & (values <= 1))  # True of NaN too.


def _checked_rates(rates: ArrayLike, catalogue: Catalogue) -> np.ndarray:
    values = np.array(without_tensors(rates), np.float64)
    if values.shape != (len(catalogue),):
        raise ValueError(f"rates must have the shape ({len(catalogue)},), not {values.shape}")
    for row in np.flatnonzero(_is_no_rate(values))[:1]:
        raise ValueError(
            f"rates[{row}], of the item {catalogue.ids[row]!r}, must be from 0 to 1, "
            f"not {values[row]}"
        )
    values.flags.writeable = False
    return values
