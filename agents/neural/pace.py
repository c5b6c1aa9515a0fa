"""How much to train, judged from rounds that the network had not yet trained on."""

import numpy as np

from agents.state import Stateful


class Pace(Stateful):
    STATE = ("count", "sums")

    def __init__(self, knob: float) -> None:
        self.count, self.sums, self.knob = 0, [0.0] * 5, knob

    def add(self, predicted: np.ndarray, rewards: np.ndarray) -> None:
        for p, r in zip(predicted.tolist(), rewards.tolist(), strict=True):
            self.count += 1
            share = min(1, 2 / self.count)
            terms = (p, r, p * p, r * r, p * r)
            self.sums = [s + share * (t - s) for s, t in zip(self.sums, terms, strict=True)]

    @property
    def correlation(self) -> float:
        p, r, pp, rr, pr = self.sums
        return (pr - p * r) / max((pp - p * p) * (rr - r * r), 1e-12) ** 0.5

    @property
    def factor(self) -> float:
        return 1.0
