"""Click logs: read and write them, warm-start an agent from one, and estimate an agent's value."""

from bandit_lab.logs.arms import read_arms
from bandit_lab.logs.estimators import Estimate, estimate
from bandit_lab.logs.evaluation import Evaluation, evaluate
from bandit_lab.logs.log import Columns, Log, read_log
from bandit_lab.logs.policy import Learnt, Policy, load_policy, warm_start
from bandit_lab.logs.writing import write_log

__all__ = [
    "Columns",
    "Estimate",
    "Evaluation",
    "Learnt",
    "Log",
    "Policy",
    "estimate",
    "evaluate",
    "load_policy",
    "read_arms",
    "read_log",
    "warm_start",
    "write_log",
]
