"""A log as the commands name it, and teaching it to an agent that will then play."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import xxhash

from agents.inputs.layout import Layout
from bandit_envs.readers.pictures import SIZE
from bandit_lab.logs.arms import arms_path, read_arms
from bandit_lab.logs.log import OPTIONAL, Log, read_log
from bandit_lab.logs.rounds import Rounds
from bandit_lab.logs.teaching import rounds_for


@dataclass(frozen=True)
class Source:
    """A log's file, the options of --log-set, and the earliest `share` of it that is used."""

    path: str
    options: dict[str, Any]
    share: float = 1.0
    digest: str = ""

    def read(self) -> Log:
        options = {k: v for k, v in self.options.items() if k not in ("picture_size", "precision")}
        for key, value in options.items():
            if key in ("time", "context", *OPTIONAL) and str(value).lower() == "none":
                options[key] = None
            elif key in ("context", "categorical"):
                options[key] = value.split(",")
        log = read_log(self.path, **options)
        return log if self.share == 1 else log.split(self.share)[0]

    @property
    def picture_size(self) -> int:
        size = str(self.options.get("picture_size", SIZE))
        if not size.isdecimal():
            raise ValueError(f"picture_size must be a whole number, not {size!r}")
        return int(size)

    @property
    def precision(self) -> float | None:
        try:
            return float(self.options["precision"]) if "precision" in self.options else None
        except ValueError as error:
            raise ValueError(f"precision must be a number: {error}") from None

    def with_digest(self) -> Self:
        """With a hash of the files, pictures and options, so that another log is kept apart."""
        path = Path(self.path).expanduser().resolve()
        arms = Path(self.options.get("arms", arms_path(path))).expanduser()
        digest = xxhash.xxh3_64(json.dumps([self.options, self.share], sort_keys=True).encode())
        files = [path]
        if arms.exists():
            used = self.options.keys() & {"id", "picture", "action", "separator"}
            listing = read_arms(arms, **{key: self.options[key] for key in used})
            files += [arms, *dict.fromkeys(listing.pictures or ())]
        for file in files:
            with file.open("rb") as stream:
                while block := stream.read(2**20):
                    digest.update(block)
        return replace(self, path=str(path), digest=digest.hexdigest()[:8])

    def rounds_in(self, env: gym.Env, agent: Any = None) -> tuple[Log, Rounds]:
        """The log, and its rows as observations of the environment."""
        layout = getattr(agent, "layout", None)
        if not isinstance(layout, Layout):
            layout = Layout.of(env.observation_space, env.action_space, None)
        log = self.read()
        return log, rounds_for(layout, log)
