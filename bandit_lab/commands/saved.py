"""Opening saved agents, with only the classes and modules that the command itself names."""

import itertools
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from agents.checkpoint import format, migrations
from bandit_lab.runs.modules import PATTERNS, build_modules, module_names
from bandit_lab.runs.players import agent_class
from bandit_lab.runs.records import AGENT, RECORD, Record

T = TypeVar("T")


class NotNamed(ValueError):
    """A saved agent needs code that the command's flags don't name."""


class Opener:
    """`classes` and `modules` are the values of --agent and --set."""

    def __init__(
        self, classes: list[str], modules: list[tuple[str, Any]], device: str | None
    ) -> None:
        for key, text in modules:
            if not module_names({key: text}):
                takes = " and ".join(f"{name}=package.module:function" for name in PATTERNS)
                raise ValueError(f"--set takes only {takes} here, not {key}={text}")
        for name in classes:
            agent_class(name)  # Once it is defined, `agents.load` finds it.
        self._modules, self._device = modules, device

    def open(self, file: Path, load: Callable[..., T]) -> T:
        """Call `agents.load` or `logs.load_policy` with the modules that the file needs."""
        try:
            return load(file, device=self._device)
        except ValueError as error:
            lacks_class = "import that class" in str(error)
            header, _ = migrations.upgrade(*format.read(file))
            if not (lacks_class or header["modules"]):
                raise
        recorded, seed = _origin(file)
        cls = recorded.get("agent") or header["class"] or "package.module:Class"
        flags = ["--agent", cls] if lacks_class else []
        choices = []
        for key in header["modules"]:
            named = [text for name, text in self._modules if name == key]
            choices.append([text for text in named if text == recorded.get(key, text)])
            if not choices[-1]:
                flags += ["--set", f"{key}={recorded.get(key, 'package.module:function')}"]
        if flags:
            raise NotNamed(f"{file} needs your own code: add {shlex.join(flags)}")

        for texts in itertools.product(*choices):
            modules = build_modules(dict(zip(header["modules"], texts, strict=True)), seed)
            try:
                return load(file, device=self._device, **modules)
            except ValueError as error:
                misfit = str(error)
        raise NotNamed(misfit)


def _origin(file: Path) -> tuple[dict[str, str], int]:
    """The names and the seed that the agent was made with, as far as they are known."""
    if file.name == AGENT and file.with_name(RECORD).exists():
        with suppress(ValueError):  # With a damaged record it is like any other file.
            run = Record.read(file.with_name(RECORD)).run
            return module_names(run.overrides) | {"agent": run.agent}, run.seed
    warm_start = re.search(r"_seed(\d+)$", file.stem)
    return {}, int(warm_start[1]) if warm_start else 0
