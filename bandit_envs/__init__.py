"""Contextual bandits as Gymnasium environments. Importing the package registers them."""

from bandit_envs.spaces import ArmSpace, BlockSpace, ContextSpace

__all__ = ["ArmSpace", "BlockSpace", "ContextSpace"]
