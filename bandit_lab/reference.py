"""The manual's page of settings, made from the code: python -m bandit_lab.reference PAGE"""

import ast
import inspect
import itertools
import sys
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gymnasium.spaces import Discrete
from torch import nn

import agents
from agents.catalog import MODELS, RULES
from agents.files import atomic_write
from bandit_envs import ContextSpace

SHAPES = {"vector": (4,), "grey": (1, 16, 16), "colour": (3, 16, 16), "backbone": (3, 4, 4)}
CONTENTS = {"vector": "vectors", "grey": "grey images", "colour": "colour images"}
CONTENTS |= {"backbone": "a backbone"}
INTRODUCTION = """\
# Settings

<!-- Made from the code by: python -m bandit_lab.reference docs/reference/settings.md -->

Give a setting to `agents.make` as a keyword, or to `train.py` with `--set`. It overrides the
[preset](agents.md#presets), and `agent.settings` shows all that are in force. A setting that is
misspelt, out of range or without effect on the agent is a `ValueError` that says why.

Defaults are those of the `default` preset, and [the last section](#what-the-other-presets-change)
has the others. A default can depend on the model, which is the first half of an agent's name, on
the rule, which is the second, and on whether the inputs are vectors, images or a backbone's.
"""

Case = tuple[str, str, str]  # A model, a rule and a content.


def page() -> str:
    defaults, sentences, limits = _defaults(), defaultdict(list), {}
    for kind in _kinds(agents.Settings):
        described = _sentences(kind)
        for name, field in kind.model_fields.items():
            if name in vars(kind).get("__annotations__", {}):
                assert name in described, f"put a sentence under {kind.__name__}.{name}"
                sentences[name].append(described[name])
                limits[name] = next((x.le for x in field.metadata if hasattr(x, "le")), None)
                defaults.setdefault(name, {("", "", ""): _spell(field.default)})
    entries = [
        _entry(name, list(dict.fromkeys(sentences[name])), defaults[name], limits[name])
        for name in sorted(sentences)
    ]
    return "\n".join([INTRODUCTION, *entries, *_presets()])


def _entry(name: str, sentences: list[str], defaults: dict[Case, str], limit: Any) -> str:
    most = [f"It can be at most {limit:,}."] if limit and limit > 1 else []
    lines = list(map(" ".join, _by_case(defaults, ["for", "with", "on"])))
    if len(lines) == 1:
        return f"## `{name}`\n\n{_wrap(*sentences, *most, f'The default is {lines[0]}.')}\n"
    listed = "".join(f"- {line}\n" for line in lines)
    return f"## `{name}`\n\n{_wrap(*sentences, *most, 'The default is:')}\n\n{listed}"


def _by_case(values: dict[Any, str], words: list[str]) -> list[tuple[str, ...]]:
    """Each value, with only those parts of its cases that tell it from the other values.

    >>> _by_case({"ax": "1", "bx": "1", "cx": "2", "cy": "3"}, ["for", "on"])
    [('1', 'for a and b'), ('2', 'for c', 'on x'), ('3', 'for c', 'on y')]
    """
    if len(distinct := set(values.values())) == 1:
        return [tuple(distinct)]
    alike = defaultdict(list)
    for part in dict.fromkeys(case[0] for case in values):
        rest = {case[1:]: value for case, value in values.items() if case[0] == part}
        alike[tuple(_by_case(rest, words[1:]))].append(part)
    if len(alike) == 1:
        return list(next(iter(alike)))
    return [
        (value, f"{words[0]} {_listing(parts)}", *where)
        for lines, parts in alike.items()
        for value, *where in lines
    ]


def _listing(parts: list[str]) -> str:
    if {"grey images", "colour images"} <= set(parts):
        parts = list(dict.fromkeys("images" if "images" in part else part for part in parts))
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _in_force(name: str, content: str, preset: str = "default") -> dict[str, str]:
    given: Any = {"backbone": nn.Flatten()} if content == "backbone" else {}
    with warnings.catch_warnings(action="ignore"):
        space = ContextSpace(0, 1, SHAPES[content])
        agent = agents.make(name, space, Discrete(2), preset=preset, **given)
    hidden = {*given, "cuda_graphs"}  # That is in force only on a machine with a GPU.
    return {key: _spell(value) for key, value in agent.settings.items() if key not in hidden}


def _defaults() -> dict[str, dict[Case, str]]:
    """The values in force in each agent that can be made."""
    found: dict[str, dict[Case, str]] = defaultdict(dict)
    for (name, cls), content in itertools.product(agents.AGENTS.items(), SHAPES):
        if content == "backbone" and not cls.model_type.takes_backbone:
            continue
        model, _, rule = name.partition("-")
        model, rule = (model, rule) if model in MODELS and rule in RULES else (name, "")
        for key, value in _in_force(name, content).items():
            found[key][f"`{model}`", f"`{rule}`", CONTENTS[content]] = value
    return found


def _presets() -> Iterator[str]:
    yield "## What the other presets change\n\nThese are the changes to the UCB agents.\n"
    yield "| preset | model | on | settings |\n|---|---|---|---|"
    for preset, (name, model) in itertools.product(["best", "paper", "theory"], MODELS.items()):
        changes = defaultdict(list)
        for content in ["vector", "grey", "colour"] * (preset in model.presets):
            usual, new = (_in_force(f"{name}-ucb", content, each) for each in ("default", preset))
            changed = [f"`{k}={v[1:]}" for k, v in sorted(new.items()) if usual.get(k) != v]
            changes[", ".join(changed)].append(CONTENTS[content])
        for text in filter(None, changes):
            yield f"| `{preset}` | `{name}` | {_listing(changes[text])} | {text} |"
    yield ""


def _kinds(base: type[agents.Settings]) -> list[type[agents.Settings]]:
    """Our classes of settings, in an order that imports don't change."""
    kinds = {each for kind in base.__subclasses__() for each in (kind, *_kinds(kind))}
    ours = [kind for kind in kinds if kind.__module__.startswith("agents.")]
    return sorted(ours, key=lambda kind: (kind.__module__, inspect.getsourcelines(kind)[1]))


def _sentences(kind: type[agents.Settings]) -> dict[str, str]:
    """The text under each field."""
    definition: Any = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0]
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(text.value).split())
        for field, text in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def _spell(value: Any) -> str:
    return f"`{value:g}`" if isinstance(value, float) else f"`{value!r}`".replace("'", '"')


def _wrap(*sentences: str) -> str:
    return textwrap.fill(" ".join(sentences), 100, break_on_hyphens=False)


if __name__ == "__main__":
    with atomic_write(Path(sys.argv[1]), private=False) as temporary:
        temporary.write_text(page(), encoding="utf-8")
