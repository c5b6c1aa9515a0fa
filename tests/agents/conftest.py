import numpy as np
import pytest
import torch
from gymnasium import spaces

import agents
from bandit_envs import ArmSpace, BlockSpace, ContextSpace

torch.set_num_threads(1)  # These tensors are too small to gain from more.


class Toy:
    """An easy three-armed problem, in any layout. The input shows which arm pays."""

    def __init__(self, layout="context", shape=(6,), seed=0):
        self.layout, self.shape = layout, shape
        self.rng = np.random.default_rng(seed)
        self.patterns = np.random.default_rng(7).random((3, *shape)) < 0.5
        self.action_space = spaces.Discrete(3)
        arms = ArmSpace(0, 1, (3, *shape))
        self.observation_space = {
            "context": ContextSpace(0, 1, shape),
            "blocks": BlockSpace(0, 1, (3, 3, *shape)),
            "arms": arms,
            "dict": spaces.Dict(context=spaces.Box(0, 1, (2,)), arms=arms),
        }[layout]

    def agent(self, name, seed=0, **options):
        return agents.make(name, self.observation_space, self.action_space, seed=seed, **options)

    def draw(self):
        """An observation, and the arm that pays."""
        order, taste = self.rng.permutation(3), self.rng.integers(2)
        noise = self.rng.random((3, *self.shape))
        inputs = (0.8 * self.patterns[order] + 0.2 * noise).astype(np.float32)
        if self.layout == "context":
            return inputs[0], int(order[0])
        if self.layout == "blocks":
            return np.multiply.outer(np.eye(3, dtype=np.float32), inputs[0]), int(order[0])
        if self.layout == "arms":
            return inputs, int(order.argmin())
        return {"context": np.eye(2)[taste], "arms": inputs}, order.tolist().index(taste)

    def batch(self, rounds):
        arms, winners = zip(*(self.draw() for _ in range(rounds)), strict=True)
        if self.layout == "dict":
            return {key: np.stack([a[key] for a in arms]) for key in arms[0]}, np.array(winners)
        return np.stack(arms), np.array(winners)

    def play(self, agent, rounds, pay=lambda winner, action: float(winner == action)):
        actions = []
        for _ in range(rounds):
            arms, winner = self.draw()
            actions.append(agent.act(arms))
            agent.observe(arms, actions[-1], pay(winner, actions[-1]))
        return actions

    def accuracy(self, agent):
        arms, winners = self.batch(60)
        return (agent.act_batch(arms, explore=False) == winners).mean()


@pytest.fixture(scope="session")
def toy():
    return Toy


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, torch.Tensor | np.ndarray) else value


@pytest.fixture(scope="session")
def state():
    """A snapshot of all that an agent would save, which `==` can compare."""
    return lambda agent: _plain(agent.state())
