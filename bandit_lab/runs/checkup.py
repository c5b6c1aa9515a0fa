"""Who takes the check-up beside the user's agents, and on which problems."""

from bandit_envs.checkup import PROBLEMS
from bandit_lab.runs.rules import hint

RANDOM = "random"
BASELINES = ("lin-ucb", "kernel-ucb", "neural-ucb")
SEEDS = [0, 1, 2]


def problem_ids(names: list[str]) -> list[str]:
    """The environments of these problems, or of all if none is named."""
    for name in names:
        if name not in PROBLEMS:
            raise ValueError(f"the check-up has no problem {name!r}; {hint(name, PROBLEMS)}")
    return [PROBLEMS[name].id for name in names or PROBLEMS]
