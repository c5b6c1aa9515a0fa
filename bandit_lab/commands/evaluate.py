"""Gathering and showing results. Imports wait until they are needed, so that --help is quick."""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from bandit_lab.messages import say

if TYPE_CHECKING:
    from bandit_lab.commands.saved import Opener
    from bandit_lab.reports.results import Result


def evaluate(flags: Namespace) -> None:
    from bandit_lab.reports.results import gather
    from bandit_lab.runs.records import finished_records

    if flags.log:
        _estimate(flags)
    elif flags.log_set or flags.after or flags.unseen:
        raise ValueError("--log-set, --after and --unseen go with --log")
    elif flags.env or flags.env_set:
        from bandit_lab.commands.frozen import score_saved

        scored = score_saved(
            flags.path, flags.env, flags.env_set or [], flags.rounds, _opener(flags)
        )
        _present(gather(scored), [], flags.out, flags)
    elif (
        flags.path.is_file() or flags.rounds is not None or flags.device or flags.agent or flags.set
    ):
        raise ValueError(
            "give a folder of runs alone, or add --env or --env-set (or --log) to score agents"
        )
    else:
        missing: list[str] = []
        results = gather(finished_records(flags.path, missing))
        if not results:
            _say_left_out(missing)
            raise ValueError(f"{flags.path} holds no finished run; run train.py with --out first")
        _present(results, missing, flags.out or flags.path, flags)


def _estimate(flags: Namespace) -> None:
    if flags.env or flags.env_set or flags.rounds or flags.out or flags.tune_seeds:
        raise ValueError("--env, --env-set, --rounds, --out and --tune-seeds don't go with --log")
    if flags.rename or flags.only:
        raise ValueError("--rename and --only are for figures and tables, and don't go with --log")
    from bandit_lab.commands.logs import print_estimates
    from bandit_lab.logs.source import Source

    source = Source(flags.log, dict(flags.log_set or []))
    print_estimates(flags.path, source, flags.after, flags.unseen, _opener(flags), flags.json)


def _opener(flags: Namespace) -> "Opener":
    from bandit_lab.commands.saved import Opener

    return Opener(flags.agent or [], flags.set or [], flags.device)


def _present(
    results: list["Result"], missing: list[str], out: Path | None, flags: Namespace
) -> None:
    from bandit_lab.reports.names import only, renamed
    from bandit_lab.reports.scorecard import ScoreCard
    from bandit_lab.reports.selection import select
    from bandit_lab.reports.tables import as_text, result_table, selection_table

    everything = renamed(results, flags.rename or [])
    results = only(everything, flags.only or [])
    # All agents decide the split of the seeds, so that --only changes no number.
    shown = {(result.task, result.player) for result in results}
    selections = select(everything, flags.tune_seeds)
    selections = [s for s in selections if (s.reported.task, s.reported.player) in shown]
    if flags.json:
        print(json.dumps([result.summary() for result in results], indent=2))
    else:
        card = ScoreCard(results)
        print(as_text(result_table(card.other) | card.table()))
        if chosen := selection_table(selections):
            print("\nEach agent's best setting (best of grid is optimistic)\n")
            print(as_text(chosen))
    _say_left_out(missing)
    if out:
        from bandit_lab.reports.report import write_report

        files = write_report(out, results, selections, missing)
        say(f"Wrote into {out}: {', '.join(files)}")


def _say_left_out(missing: list[str]) -> None:
    for line in missing:
        say(f"left out: {line}")
