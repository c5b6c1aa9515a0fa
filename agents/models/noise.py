"""How noisy the rewards are, judged on rounds that the network had not yet trained on."""

import math

import numpy as np

NOISY, CLEAR = 0.2, 0.33  # Correlations between prediction and reward.


class NoiseMeter:
    """Rare clicks barely correlate with any prediction, and hard training memorises them."""

    def __init__(self) -> None:
        self.count, self.means = 0, [0.0] * 5

    def add(self, predictions: np.ndarray, rewards: np.ndarray) -> None:
        for p, r in zip(predictions.tolist(), rewards.tolist(), strict=True):
            self.count += 1
            share = 2 / (self.count + 1)  # Round t weighs in proportion to t.
            terms = p, r, p * p, r * r, p * r
            self.means = [m + share * (t - m) for m, t in zip(self.means, terms, strict=True)]

    @property
    def correlation(self) -> float:
        p, r, pp, rr, pr = self.means
        return (pr - p * r) / math.sqrt(max((pp - p * p) * (rr - r * r), 1e-30))

    def level(self, loss: float, gap: float) -> float:
        """From 0, for rewards that are predictable or too few to tell, to 1 for mostly noise."""
        if self.means[1] > loss + 0.75 * gap:
            return 0.0  # Nearly every round is won, which leaves nothing to correlate with.
        hopeful = self.correlation + 3 / math.sqrt(self.count + 1)
        return min(1, max(0, (CLEAR - hopeful) / (CLEAR - NOISY)))
