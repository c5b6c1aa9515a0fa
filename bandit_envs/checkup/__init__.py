"""The check-up: small problems that each test one ability, and need no download."""

from bandit_envs.checkup.problems import PROBLEMS, Problem

__all__ = ["PROBLEMS", "Problem"]
