"""What figures and tables call agents and tasks."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from bandit_lab.reports.results import Result
from bandit_lab.runs.records import spell
from bandit_lab.runs.rules import hint


def renamed(results: list[Result], names: Mapping[str, str]) -> list[Result]:
    """`names` has the user's own names for agents, for players and for environments."""
    known = {name for r in results for name in (r.run.agent, r.player, r.run.env)}
    for old in names.keys() - known:
        raise ValueError(f"--rename: there is no {old!r} in these results; {hint(old, known)}")
    tasks = list({result.task: result for result in results}.values())
    titles = {r.task: _title(r, names.get(r.run.env, r.run.env), tasks) for r in tasks}
    players = {r.player: _player(r, names) for r in results}
    for kind, given in (("agents", players), ("tasks", titles)):
        for name, count in Counter(given.values()).items():
            if count > 1:
                raise ValueError(f"--rename gives {count} {kind} the name {name!r}")
    return [replace(r, name=players[r.player], heading=titles[r.task]) for r in results]


def _player(result: Result, names: Mapping[str, str]) -> str:
    agent, player = result.run.agent, result.player
    return names.get(player, names.get(agent, agent) + player.removeprefix(agent))


def _title(result: Result, env: str, tasks: list[Result]) -> str:
    """The environment's name, and what tells this task from the others on it."""
    others = [task.facts for task in tasks if task.run.env == result.run.env]
    own = {k: v for k, v in result.facts.items() if any((k, v) not in o.items() for o in others)}
    return f"{env} {spell(own)}".strip()
