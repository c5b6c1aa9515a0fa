"""How each player is drawn. No two share a colour, nor a marker and dashes, which show in grey."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

from bandit_lab.reports.results import Result

# These agents have the same colour in every report.
COLOURS = {
    "cnn-ucb": "#d62728",
    "cnn-ts": "#ff7f0e",
    "cnn-epsilon": "#e377c2",
    "neural-ucb": "#1f5fbf",
    "neural-ts": "#17becf",
    "neural-epsilon": "#9467bd",
    "lin-ucb": "#2ca02c",
    "kernel-ucb": "#8c564b",
    "cntk-ucb": "#bcbd22",
    "random": "#8a8a8a",
}
MARKERS = "os^Dv*PX<>hp"
DASHES = [(), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2, 2)]


class Looks:
    """The looks of these results' players, in every figure of one report."""

    def __init__(self, results: list[Result]) -> None:
        agents = {result.player: result.run.agent for result in results}
        self.players = sorted(agents, key=lambda player: (agents[player], len(player), player))
        free = dict(COLOURS)
        usual = {p: free.pop(agents[p]) for p in self.players if agents[p] in free}
        spare = _spare_colours(list(usual.values()), len(self.players))
        self._colours = {player: usual.get(player) or next(spare) for player in self.players}
        self._notes: dict[str, list[str]] = {player: [] for player in self.players}

    def of(self, player: str, note: str = "") -> dict[str, Any]:
        """Keywords for `Axes.plot`. Each `note`, such as a setting, has its own dashes."""
        if note not in self._notes[player]:
            self._notes[player].append(note)
        number, variant = self.players.index(player), self._notes[player].index(note)
        turn, shape = divmod(number, len(MARKERS))
        dashes = DASHES[(number + variant) % len(DASHES)] + (1, 1) * (variant // len(DASHES))
        return {
            "color": self._colours[player],
            "marker": MARKERS[shape],
            "markerfacecolor": self._colours[player] if turn % 2 else "white",
            "linestyle": (0, dashes) if dashes else "-",
        }


def _spare_colours(taken: list[str], count: int) -> Iterator[str]:
    """Colours that show on white, each as far as it can be from all before it."""
    named = [colormaps[name](range(20)) for name in ("tab10", "tab20b", "Dark2")]
    choices = np.vstack([*named, colormaps["turbo"](np.linspace(0, 1, count))])[:, :3]
    choices *= np.minimum(1, 0.55 / choices.mean(axis=1, keepdims=True))
    used: list[Any] = [np.ones(3), *map(to_rgb, taken)]
    while True:
        distances = np.linalg.norm(choices[:, None] - np.array(used), axis=2).min(axis=1)
        used.append(choices[distances.argmax()])
        yield to_hex(used[-1])
