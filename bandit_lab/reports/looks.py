"""How each player is drawn. No two share a colour, nor a marker and dashes, which show in grey."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.colors import to_hex, to_rgba_array

from bandit_lab.reports.results import Result

#: Keywords for `Axes.plot`.
Look = dict[str, Any]

# These agents have the same colour in every report. Others take those that are left.
COLOURS = {
    "cnn-ucb": "#d62728",
    "cnn-ts": "#e07000",
    "cnn-epsilon": "#d030b0",
    "cnn-greedy": "#b06a78",
    "cnn-squarecb": "#780030",
    "neural-ucb": "#1f5fd8",
    "neural-ts": "#0096b4",
    "neural-epsilon": "#8040c0",
    "ee-net": "#101870",
    "lin-ucb": "#148a28",
    "lin-ts": "#948800",
    "kernel-ucb": "#704214",
    "random": "#787878",
}
REFERENCE = "#000000"
LUMA, LIGHTEST = np.array([0.299, 0.587, 0.114]), 0.53  # Lighter lines vanish in grey print.
# Shapes that differ at 4 points, and whether they are filled.
MARKERS = [
    *zip("os^xvdP", itertools.cycle([True, False])),
    *zip("os^*vd", itertools.cycle([False, True])),
    *itertools.product("<>", [True, False]),
]
DASHES = [(), (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (2, 2)]


class Looks:
    """The looks of these results' players, in every figure of one report."""

    def __init__(self, results: list[Result]) -> None:
        def order(result: Result) -> tuple[Any, ...]:
            agent, usual = result.run.agent, result.usual.player
            return result.run.told, [*COLOURS, agent].index(agent), agent, len(usual), usual

        runs = {result.player: result.run for result in sorted(results, key=order)}
        self.players = list(runs)
        free = COLOURS | {"told": REFERENCE}
        kinds = {player: "told" if run.told else run.agent for player, run in runs.items()}
        usual = {player: free.pop(kind) for player, kind in kinds.items() if kind in free}
        spare = _spare_colours(list(usual.values()), [free[k] for k in COLOURS if k in free])
        self._colours = {player: usual.get(player) or next(spare) for player in self.players}
        self._notes: dict[str, list[str]] = {player: [] for player in self.players}

    def of(self, player: str, note: str = "") -> Look:
        """Each `note`, such as a setting, has its own dashes and marker."""
        notes = self._notes[player]
        if note and note not in notes:
            notes.append(note)
        number, variant = self.players.index(player), notes.index(note) if note else 0
        marker, filled = MARKERS[(number + variant * 4) % len(MARKERS)]
        dashes = DASHES[(number + variant) % len(DASHES)] + (1, 1) * (variant // len(DASHES))
        return {
            "color": self._colours[player],
            "marker": marker,
            "markersize": 5.5 if marker == "*" else 4,  # A star looks smaller than it is.
            "markerfacecolor": self._colours[player] if filled else "white",
            "linestyle": (0, dashes) if dashes else "-",
        }


def _spare_colours(taken: list[str], free: list[str]) -> Iterator[str]:
    """The `free` colours and then any that is dark enough, each the furthest from all before."""
    cube = np.array(list(itertools.product(np.linspace(0, 0.875, 8), repeat=3)))
    used: list[Any] = [np.ones(3), np.zeros(3), *to_rgba_array(taken)[:, :3]]
    for turn in itertools.count():
        choices = to_rgba_array(free)[:, :3] if turn < len(free) else cube[cube @ LUMA <= LIGHTEST]
        distances = np.linalg.norm(choices[:, None] - np.array(used), axis=2).min(axis=1)
        used.append(choices[distances.argmax()])
        yield to_hex(used[-1])
