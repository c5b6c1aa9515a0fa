"""Print the regret of recorded runs, and write their curves, CSV tables and an HTML report.

With --env or --env-set, score the saved agents instead: frozen and greedy, on that other data.
With --log, estimate their value and their lift over the logging policy from a click log.

examples:
  python evaluate.py runs/first
  python evaluate.py runs/first --env-set split=test
  python evaluate.py runs/shop --log clicks.csv --log-set reward=click
"""

import json
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_lab.cli import Parser, say, setting

if TYPE_CHECKING:
    from bandit_lab.records import Record
    from bandit_lab.results import Result


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("path", type=Path, help="the --out of train.py, one run's folder, or an agent's file")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--out", type=Path, help="folder for the report (default: PATH; none for frozen scores)")
    parser.add_list("--tune-seeds", "SEED", "choose settings on these (default: first half)", int)
    add("--env", metavar="ID", help="score the saved agents on this environment")
    parser.add_list("--env-set", "KEY=VALUE", "score them with this argument: split=test", setting)
    add("--rounds", type=int, help="rounds to score them on (default: the environment's)")
    add("--device", help="where to load them: cpu, cuda or auto")
    add("--log", help="estimate the saved agents' value from this click log")
    parser.add_log_set()
    add("--after", metavar="TIME", help="score only the log's rows later than this")
    add("--unseen", action="store_true", help="the agents have learnt from none of the log's rows")
    parser.run(evaluate, argv)


def evaluate(flags: Namespace) -> None:
    from bandit_lab.results import gather

    if flags.log:
        _estimate(flags)
    elif flags.log_set or flags.after or flags.unseen:
        raise ValueError("--log-set, --after and --unseen go with --log")
    elif flags.env or flags.env_set:
        from bandit_lab.frozen import score_saved

        scored = score_saved(flags.path, flags.env, flags.env_set or [], flags.rounds, flags.device)
        _present(gather(scored), [], flags.out, flags)
    elif flags.path.is_file() or flags.rounds is not None or flags.device:
        raise ValueError(
            "give a folder of runs alone, or add --env or --env-set (or --log) to score agents"
        )
    else:
        missing: list[str] = []
        results = gather(_finished(flags.path, missing))
        if not results:
            raise ValueError(f"{flags.path} holds no finished run; run train.py with --out first")
        _present(results, missing, flags.out or flags.path, flags)


def _estimate(flags: Namespace) -> None:
    if flags.env or flags.env_set or flags.rounds or flags.out or flags.tune_seeds:
        raise ValueError("--env, --env-set, --rounds, --out and --tune-seeds don't go with --log")
    from bandit_lab.log_commands import print_estimates
    from bandit_lab.logs.source import Source

    source = Source(flags.log, dict(flags.log_set or []))
    print_estimates(flags.path, source, flags.after, flags.unseen, flags.device, flags.json)


def _finished(folder: Path, missing: list[str]) -> Iterator["Record"]:
    """The finished runs under `folder`. Each of the others gets a line in `missing`."""
    from bandit_lab.records import ERROR, RECORD, Record, run_folders

    for run in run_folders(folder):
        record = Record.read(run / RECORD) if (run / RECORD).exists() else None
        if record and record.finished:
            yield record
        elif (run / ERROR).exists():
            missing.append(f"{run.name} failed; see its {ERROR}")
        else:
            missing.append(f"{run.name} is unfinished, at round {record.played if record else 0:,}")


def _present(
    results: list["Result"], missing: list[str], out: Path | None, flags: Namespace
) -> None:
    from bandit_lab.selection import select
    from bandit_lab.tables import as_text, result_table, selection_table

    selections = select(results, flags.tune_seeds)
    if flags.json:
        print(json.dumps([result.summary() for result in results], indent=2))
    else:
        print(as_text(result_table(results)))
        if chosen := selection_table(selections):
            print("\nEach agent's best setting (best of grid is optimistic)\n")
            print(as_text(chosen))
    for line in missing:
        say(f"left out: {line}")
    if out:
        from bandit_lab.report import write_report

        files = write_report(out, results, selections, missing)
        say(f"Wrote {', '.join(map(str, files))}")
