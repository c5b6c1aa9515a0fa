"""Print the regret of recorded runs, and write their figures, tables and an HTML report.

With --env or --env-set, score the saved agents instead: frozen and greedy, on that other data.
With --log, estimate their value and their lift over the logging policy from a click log.

examples:
  python evaluate.py runs/first
  python evaluate.py runs/first --rename cnn-ucb=CNN-UCB MnistBandit-v0=MNIST
  python evaluate.py runs/first --env-set split=test
  python evaluate.py runs/shop --log clicks.csv --log-set reward=click
"""

from collections.abc import Sequence
from pathlib import Path

from bandit_lab.commands.cli import Parser, setting
from bandit_lab.commands.evaluate import evaluate


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("path", type=Path, help="the --out of train.py, one run's folder, or an agent's file")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--out", type=Path, help="folder for the report (default: PATH; none for frozen scores)")
    parser.add_list("--tune-seeds", "SEED", "choose settings on these (default: first half)", int)
    parser.add_list("--rename", "OLD=NEW", "your own name for an agent, a setting or a task")
    parser.add_list("--only", "NAME", "show only these agents")
    add("--env", metavar="ID", help="score the saved agents on this environment")
    parser.add_list("--env-set", "KEY=VALUE", "score them with this argument: split=test", setting)
    add("--rounds", type=int, help="rounds to score them on (default: the environment's)")
    add("--device", help="where to load them: cpu, cuda or auto")
    parser.add_list("--agent", "CLASS", "your package.module:Class that they were made from")
    parser.add_list("--set", "KEY=VALUE", "your module: network=package.module:function", setting)
    add("--log", help="estimate the saved agents' value from this click log")
    parser.add_log_set()
    add("--after", metavar="TIME", help="score only the log's rows later than this")
    add("--unseen", action="store_true", help="the agents have learnt from none of the log's rows")
    parser.run(evaluate, argv)
