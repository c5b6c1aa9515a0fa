"""Finding the runs of earlier releases, whose folders are named by idle settings too."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bandit_lab.runs.environments import keywords
from bandit_lab.runs.players import GPU_ONLY, agent_class, can_save
from bandit_lab.runs.records import RECORD, Record, Run, identity_of


def take_over(runs: list[Run], out: Path) -> list[Run]:
    """The runs, each with the identity of records in `out` that differ only in idle settings."""
    files = defaultdict(list)
    for file in sorted(out.glob(f"*/{RECORD}")):
        files[identity_of(file.parent)].append(file)
    planned = {run.configuration: run for run in runs}

    earlier: dict[str, Run] = {}
    # Of several that fit, the one with the most seeds, which stays so as seeds are added.
    for identity in sorted(files, key=lambda identity: -len(files[identity])):
        for file in files[identity] if identity and identity not in planned else ():
            with suppress(ValueError):  # A damaged one is reported when its run begins.
                earlier[identity] = Record.read(file).run
                break

    taken = {
        new: next((identity for identity, old in earlier.items() if _same(old, run)), "")
        for new, run in planned.items()
        if new not in files
    }
    runs = [replace(run, identity=taken.get(run.configuration, "")) for run in runs]
    return list({run.name: run for run in runs}.values())


def _same(old: Run, new: Run) -> bool:
    facts = ("env", "env_settings", "agent", "preset", "rounds", "delay")
    if any(getattr(old, fact) != getattr(new, fact) for fact in facts):
        return False
    if not can_save(cls := agent_class(new.agent)):
        return False  # It doesn't say which of its settings are in force.
    # These are recorded only when they are given, so that a missing one is a difference.
    given = {*new.overrides, *keywords(cls), "warm_start", GPU_ONLY}
    compared = given | (old.settings.keys() & new.settings.keys())
    return all(old.settings.get(key) == new.settings.get(key) for key in compared)
