"""Which values each scoped key gives to which environment and agent."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

#: Who receives settings: `(env,)` or `(env, agent)`.
Target = tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    """One `scope.name = values` of --set, --grid or --env-set."""

    key: str
    values: list[Any]
    from_flag: bool = True

    @property
    def name(self) -> str:
        return self.key.rpartition(".")[2]

    @property
    def scope(self) -> str:
        return self.key.rpartition(".")[0]


def scopes(target: Target) -> list[str]:
    """The scopes that reach a target, from the widest to the narrowest.

    >>> scopes(("YelpBandit-v0", "cnn-ucb"))
    ['', 'YelpBandit-v0', 'cnn-ucb', 'YelpBandit-v0.cnn-ucb']
    """
    return ["", *target, ".".join(target)]


def values_for(target: Target, accepted: Collection[str], rules: Iterable[Rule]) -> dict[str, Any]:
    """The list of values of each setting. A flag beats the file, then the narrower scope wins."""
    reach = scopes(target)
    fitting = [rule for rule in rules if rule.scope in reach and rule.name in accepted]
    fitting.sort(key=lambda rule: (rule.from_flag, reach.index(rule.scope)))
    return {rule.name: rule.values for rule in fitting}


def check_rules(rules: Sequence[Rule], accepted: Mapping[Target, Collection[str]]) -> None:
    """Refuse a key that is given twice, or that no target accepts."""
    for rule in rules:
        if sum(other.key == rule.key for other in rules) > 1:
            raise ValueError(f"{rule.key} is given more than once")
        reached = [target for target in accepted if rule.scope in scopes(target)]
        if not reached:
            names = dict.fromkeys(name for target in accepted for name in target)
            raise ValueError(f"{rule.key}: {rule.scope!r} is not among {', '.join(names)}")
        keys = {key for target in reached for key in accepted[target]}
        if rule.name not in keys:
            owners = ", ".join(dict.fromkeys(target[-1] for target in reached))
            raise ValueError(f"{rule.name!r} is no setting of {owners}; {hint(rule.name, keys)}")


def hint(wrong: str, known: Collection[str]) -> str:
    """
    >>> hint("cnn_ucb", ["cnn-ucb", "random"]), hint("x", ["nu", "lam"])
    ("did you mean 'cnn-ucb'?", 'the choices are: lam, nu')
    """
    if close := difflib.get_close_matches(wrong, known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"the choices are: {', '.join(sorted(known)) or '(none)'}"
