"""The names that users give on the command line: to rename results, and to choose among them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from bandit_lab.reports.results import Result, group
from bandit_lab.reports.scorecard import NAMES, is_yardstick
from bandit_lab.runs.rules import hint


def renamed(results: list[Result], renames: Sequence[str]) -> list[Result]:
    """Each of `renames` is OLD=NEW, where OLD is any name that figures and tables print."""
    known = {name for result in results for name in _printed(result)}
    names: dict[str, str] = {}
    for old, new in (_split(text, known) for text in renames):
        if names.setdefault(old, new) != new:
            raise ValueError(f"--rename gives {old!r} two names")
    results = [replace(result, names=names) for result in results]
    _check_distinct("tasks", results, lambda r: r.task, lambda r: [r.title])
    _check_distinct("agents", results, lambda r: r.usual.player, lambda r: [r.player, r.caption])
    for members in group(results, lambda result: result.task).values():
        _check_distinct("settings", members, lambda r: r.usual.label, lambda r: [r.label])
    return results


def only(results: list[Result], wanted: Sequence[str]) -> list[Result]:
    """The results of these players, by their usual names or their new ones, or else of these
    agents. A score card keeps what it measures them against."""
    players = group(results, lambda r: r.run.agent) | group(results, lambda r: r.usual.player)
    players |= group(results, lambda r: r.caption) | group(results, lambda r: r.player)
    for name in wanted:
        if name not in players:
            raise ValueError(f"--only: there is no agent {name!r}; {hint(name, players)}")
    kept = {result.player for name in wanted for result in players[name]}
    return [r for r in results if not wanted or r.player in kept or is_yardstick(r)]


def _printed(result: Result) -> list[str]:
    run = result.run
    task = [run.env, NAMES.get(run.env, run.env), result.title, result.task]
    return [*task, run.agent, result.player, result.label, *result.shown]


def _split(text: str, known: Collection[str]) -> tuple[str, str]:
    """Both names may hold `=`, so the old one is the longest that is known.

    >>> _split("lin-ucb nu=3=LinUCB, ν=3", ["lin-ucb", "lin-ucb nu=3"])
    ('lin-ucb nu=3', 'LinUCB, ν=3')
    """
    old = max((name for name in known if f"{text}=".startswith(f"{name}=")), key=len, default="")
    new = text[len(old) + 1 :].strip()
    if "=" not in text or (old and not new):
        raise ValueError(f"--rename: expected OLD=NEW, not {text!r}")
    if not old:
        old = text.rpartition("=")[0]
        raise ValueError(f"--rename: there is no {old!r} in these results; {hint(old, known)}")
    return old, new


def _check_distinct(
    kind: str,
    results: list[Result],
    usual: Callable[[Result], str],
    new: Callable[[Result], list[str]],
) -> None:
    pairs = {(name, usual(result)) for result in results for name in new(result)}
    for name, same in group(pairs, lambda pair: pair[0]).items():
        if len(same) > 1:
            raise ValueError(f"--rename gives {len(same)} {kind} the name {name!r}")
