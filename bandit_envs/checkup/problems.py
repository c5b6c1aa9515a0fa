"""The check-up's problems. The function `small_rewards` is `checkup/small-rewards-v0`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym

from bandit_envs import wrappers
from bandit_envs.checkup import digits, generated
from bandit_envs.wheel import WheelBandit

Maker = Callable[..., gym.Env]


class Problem(NamedTuple):
    name: str
    about: str
    rounds: int

    @property
    def id(self) -> str:
        return f"checkup/{self.name}-v0"


PROBLEMS: dict[str, Problem] = {}


def problem(**defaults: int) -> Callable[[Maker], Maker]:
    """Register a function that makes a problem, with its default `rounds` and any `world_seed`."""

    def register(make: Maker) -> Maker:
        found = Problem(make.__name__.replace("_", "-"), make.__doc__ or "", defaults["rounds"])
        PROBLEMS[found.name] = found
        gym.register(found.id, f"{__name__}:{make.__name__}", kwargs=defaults)
        return make

    return register


@problem(rounds=300)
def plain_digits(**options: Any) -> gym.Env:
    """Name the digit. A wrong arm pays 0, and the right one 1."""
    return digits.named(**options)


@problem(rounds=300)
def small_rewards(**options: Any) -> gym.Env:
    """The digits pay 0 and 0.1."""
    return wrappers.ScaleRewards(digits.named(**options), scale=0.1)


@problem(rounds=300)
def close_rewards(**options: Any) -> gym.Env:
    """The digits pay 0.8 and 1."""
    return wrappers.ScaleRewards(digits.named(**options), scale=0.2, shift=0.8)


@problem(rounds=300)
def negative_rewards(**options: Any) -> gym.Env:
    """The digits pay −5 and −3."""
    return wrappers.ScaleRewards(digits.named(**options), scale=2, shift=-5)


@problem(rounds=300)
def large_rewards(**options: Any) -> gym.Env:
    """The digits pay 0 and 1,000."""
    return wrappers.ScaleRewards(digits.named(**options), scale=1000)


@problem(rounds=400)
def flipped_rewards(**options: Any) -> gym.Env:
    """A fifth of the digits' rewards are flipped."""
    return wrappers.FlipRewards(digits.named(**options), chance=0.2)


@problem(rounds=400)
def noisy_rewards(**options: Any) -> gym.Env:
    """The digits' rewards have Gaussian noise of standard deviation 0.5."""
    return wrappers.NoisyRewards(digits.named(**options), deviation=0.5)


@problem(rounds=300)
def late_rewards(**options: Any) -> gym.Env:
    """The digits' rewards come 50 rounds late."""
    return wrappers.LateRewards(digits.named(**options), delay=50)


@problem(rounds=700, world_seed=0)
def freak_reward(**options: Any) -> gym.Env:
    """A rule on a table's traits says which of two arms pays 1, but round 301 pays 10,000."""
    return wrappers.FreakReward(generated.Traits(**options), value=10_000, after=300)


@problem(rounds=600, world_seed=0)
def jackpot(**options: Any) -> gym.Env:
    """An arm that pays 100 one time in 20 beats one that always pays 1."""
    return generated.Jackpot(**options)


@problem(rounds=600, world_seed=0)
def order_sizes(**options: Any) -> gym.Env:
    """Two arms sell 5% and 20% of the time, with lognormal order sizes."""
    return generated.Orders(**options)


@problem(rounds=600)
def wheel(**options: Any) -> gym.Env:
    """A safe arm pays 1.2, and four others hide prizes of 50 beyond the radius 0.7."""
    return WheelBandit(0.7, **options)


@problem(rounds=700)
def rotated_labels(**options: Any) -> gym.Env:
    """After 300 rounds, each digit's arm moves on by one."""
    return wrappers.RotateActions(digits.named(**options), after=300)


@problem(rounds=2000, world_seed=0)
def changing_clicks(**options: Any) -> gym.Env:
    """Ten pictures have click rates of 2% to 30%, which are dealt again after 1,000 rounds."""
    from bandit_envs.visual_ads import VisualAdsBandit  # Imports Pillow.

    x, y = digits.one_of_each()
    return VisualAdsBandit(x=x, y=y, change_every=1000, **options)


@problem(rounds=3500, world_seed=0)
def late_change(**options: Any) -> gym.Env:
    """The best of three arms changes after 2,500 steady rounds."""
    return wrappers.RotateActions(generated.Steady(**options), after=2500)


@problem(rounds=100, world_seed=0)
def constant_context(**options: Any) -> gym.Env:
    """The context never changes, and one arm of five always pays."""
    return generated.Constant(**options)


@problem(rounds=600, world_seed=0)
def freak_input(**options: Any) -> gym.Env:
    """Clicks depend on the visitor's age, and the 21st visitor's is given as 999,999."""
    return wrappers.FreakInput(generated.Ages(**options), value=999_999, after=20)


@problem(rounds=400, world_seed=0)
def mixed_units(**options: Any) -> gym.Env:
    """Twelve columns have scales from 0.001 to 1,000, and only three small ones matter."""
    return generated.MixedUnits(**options)


@problem(rounds=300)
def stray_pixel(**options: Any) -> gym.Env:
    """Every third digit has one pixel of 2.01, where the space says 0 to 1."""
    return wrappers.FreakInput(digits.named(**options), value=2.01, after=3, every=3)


@problem(rounds=300)
def place(**options: Any) -> gym.Env:
    """The arm is a half-size digit's horizontal place, in five steps of 2 pixels."""
    return digits.placed(**options)


@problem(rounds=300)
def brightness(**options: Any) -> gym.Env:
    """The arm is the fifth of brightness that a colour picture falls in."""
    return digits.lit(**options)


@problem(rounds=200)
def mirror(**options: Any) -> gym.Env:
    """The arm says whether a coloured digit is mirrored."""
    return digits.mirrored(**options)


@problem(rounds=200)
def imbalanced(**options: Any) -> gym.Env:
    """Two digits in five are 0, and each of the others is rarer than the last."""
    return digits.imbalanced(**options)


@problem(rounds=200)
def several_winners(**options: Any) -> gym.Env:
    """The digit's arm pays, and so do the arms on either side of it."""
    return digits.Neighbours(**options)


@problem(rounds=600, world_seed=0)
def fifty_arms(**options: Any) -> gym.Env:
    """Each of 50 arms has a spot in a square, and pays more the nearer the context is to it."""
    return generated.Nearest(**options)


@problem(rounds=200)
def largest_digit(**options: Any) -> gym.Env:
    """Each of three arms is a picture of a digit, and pays a ninth of its value."""
    return digits.Largest(**options)
