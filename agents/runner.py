"""The loop between an environment and an agent."""

import inspect
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np


@runtime_checkable
class Agent(Protocol):
    """All that the runner needs of an agent."""

    def act(self, arms: Any) -> int:
        """Choose one of the arms. Where the environment has masks, it also gets `mask=`."""

    def observe(self, arms: Any, action: int, reward: float) -> None:
        """Learn that `action`, among `arms`, paid `reward`."""


@dataclass(frozen=True)
class Round:
    """One round as played. `regret` is NaN if the environment doesn't report it."""

    arms: Any
    mask: np.ndarray | None
    action: int
    propensity: float | None
    reward: float
    regret: float
    info: dict[str, Any]

    @property
    def has_right_arm(self) -> bool:
        """Whether it fits a game in which the best arm pays 1, and every other 0."""
        right = self.action == self.info.get("best_action")
        return "best_action" in self.info and (self.reward, self.regret) == (right, not right)


@dataclass(frozen=True)
class Episode:
    """Each round's action and reward, and the cumulative regret."""

    actions: np.ndarray
    rewards: np.ndarray
    regret: np.ndarray


def play(
    env: gym.Env,
    agent: Any,
    *,
    seed: int | None = None,
    delay: int = 0,
    learn: bool = True,
    propensities: bool = False,
    told: bool = False,
    resume: Sequence[int] = (),
) -> Iterator[Round]:
    """Play one episode, yielding each round.

    Args:
        delay: The agent gets each reward this many rounds late, and the last ones at the end.
            An environment's own `reward_delay` is added to it.
        learn: If false the agent is frozen and greedy.
        propensities: Choose with `decide`, and report the probability of each action.
        told: The agent is greedy, and is told the right arm after each round. It is for games
            in which one arm pays 1 and the others 0.
        resume: Actions that the agent has already played. Only the environment replays them.
    """
    if delay < 0:
        raise ValueError(f"delay must be 0 or more, not {delay}")
    delay += _attribute(env, "reward_delay") or 0
    masks = _attribute(env, "action_masks")
    waiting: deque[Round] = deque()
    arms, _ = env.reset(seed=seed)
    for turn in count():
        mask = masks() if masks else None
        if mask is not None and turn == len(resume):
            _check_takes_mask(agent)
        options: dict[str, Any] = {} if mask is None else {"mask": mask}
        replayed, propensity = turn < len(resume), None
        if replayed:
            action = resume[turn]
        elif told or not learn:
            action = agent.act(arms, explore=False, **options)
        elif propensities:
            action, propensity = agent.decide(arms, **options)
        else:
            action = agent.act(arms, **options)

        next_arms, reward, terminated, truncated, info = env.step(action)
        done = terminated or truncated
        regret = float(info.get("regret", np.nan))
        played = Round(arms, mask, int(action), propensity, float(reward), regret, info)
        waiting.append(played)
        while len(waiting) > (0 if done else delay):
            due = waiting.popleft()
            if learn and not replayed:
                for arm, paid in _lessons(agent, due) if told else [(due.action, due.reward)]:
                    agent.observe(due.arms, arm, paid)

        yield played
        if done:
            return
        arms = next_arms


def _lessons(agent: Any, played: Round) -> list[tuple[int, float]]:
    """The right arm, and the wrong one that the agent likes best. Others add little but time."""
    if not played.has_right_arm:
        warnings.warn(
            "in some rounds no single arm is right; there a told agent learns only its own reward",
            stacklevel=1,
        )
        return [(played.action, played.reward)]
    right, favourites = played.info["best_action"], agent.rank(played.arms, 2, explore=False)
    return [(right, 1.0), (int(favourites[favourites != right][0]), 0.0)]


def _check_takes_mask(agent: Any) -> None:
    parameters = inspect.signature(agent.act).parameters.values()
    if not any(each.name == "mask" or each.kind is each.VAR_KEYWORD for each in parameters):
        raise ValueError(
            "some arms of this environment can't be played in some rounds, so "
            f"{type(agent).__name__}.act must take mask=, which flags the arms that can"
        )


def _attribute(env: gym.Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def run_episode(
    env: gym.Env, agent: Agent, seed: int | None = None, delay: int = 0, learn: bool = True
) -> Episode:
    """Play one episode to its end; see `play`."""
    rounds = play(env, agent, seed=seed, delay=delay, learn=learn)
    actions, rewards, regrets = zip(*((r.action, r.reward, r.regret) for r in rounds), strict=True)
    return Episode(np.array(actions), np.array(rewards), np.cumsum(regrets))
