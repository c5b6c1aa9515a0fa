"""An agent that takes the ledger's steps in order."""

import base64
import tempfile
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces

import agents
from bandit_envs import ItemSpace
from bandit_lab.logs.encoding import Encoding
from bandit_lab.logs.identity import first_new
from bandit_serve.ledger import Item, Ledger
from bandit_serve.ledger.pages import Impression
from bandit_serve.settings import ShopSettings
from bandit_serve.stock import Stock, as_catalogue, named_as
from bandit_serve.tally import Tally
from bandit_serve.visitors import Visitors


class Learner:
    """All that it holds is saved with its agent. It is for one thread at a time.

    Attributes:
        step: The number of the last step taken.
        columns: The items' fields.
        log_keys: Those of the rows of logs that it has learnt, sorted.
        unsaved: The seconds that the steps since its snapshot took, and would take a restart.
    """

    def __init__(self, agent: agents.BanditAgent) -> None:
        saved = agent.attachments["shop"]
        self.agent, self.step, self.columns = agent, saved["step"], saved["columns"]
        self.encoding = Encoding.from_dict(saved["encoding"])
        self.visitors, self.tally = Visitors.from_state(saved["visitors"]), Tally(**saved["tally"])
        self.log_keys: np.ndarray = saved["log_keys"]
        self.rows = {name: row for row, name in enumerate(agent.layout.ids)}
        self.unsaved = 0.0

    @classmethod
    def start(cls, stock: Stock, items: list[Item], settings: ShopSettings) -> Self:
        encoding = Encoding(arms=stock.listing.fit())
        catalogue = as_catalogue(items, encoding)
        visitor = spaces.Box(-np.inf, np.inf, (settings.visitor_size,))
        space = spaces.Dict(context=visitor, arms=ItemSpace(catalogue))
        actions = spaces.Discrete(len(catalogue))
        agent = agents.make(settings.agent, space, actions, seed=settings.seed, **settings.options)
        agent.attachments["shop"] = {
            "step": 0,
            "columns": list(stock.listing.features.columns),
            "encoding": encoding.to_dict(),
            "visitors": Visitors(settings.visitor_size).state(),
            "tally": {},
            "log_keys": np.zeros(0, np.uint64),
        }
        return cls(agent)

    @classmethod
    def load(cls, ledger: Ledger, **options: Any) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            ledger.steps.read_snapshot(path := Path(folder, "the ledger's agent"))
            return cls(agents.load(path, **options))

    def save(self, path: Path) -> None:
        self.agent.attachments["shop"] |= {
            "step": self.step,
            "visitors": self.visitors.state(),
            "tally": vars(self.tally),
            "log_keys": self.log_keys,
        }
        self.agent.save(path)

    def step_for(self, items: list[Item]) -> dict[str, Any]:
        """The step that puts these items in the catalogue. Any thread may work it out."""
        for item in items:
            if item.picture and not self.agent.encoder.is_image:
                raise ValueError(f"{item.id!r} has a picture, and the first catalogue had none")
            if self.agent.encoder.is_image and not item.picture:
                raise ValueError(f"{item.id!r} needs a picture, as the other items have one")
        named = [item._replace(fields=named_as(item.fields, self.columns)) for item in items]
        encoded = self.agent.encode_items(as_catalogue(named, self.encoding))
        content = base64.b64encode(encoded.astype("<f4").tobytes()).decode()
        return {"items": [item.id for item in items], "encoded": content}

    def take(self, step: dict[str, Any]) -> None:
        began = time.perf_counter()
        if "items" in step:
            ids, encoded = step["items"], np.frombuffer(base64.b64decode(step["encoded"]), "<f4")
            rows = self.agent.add_items(ids, encoded.reshape(len(ids), len(encoded) // len(ids)))
            self.rows = self.rows | dict(zip(ids, rows.tolist(), strict=True))
        elif "impressions" in step:
            shown = dict(
                zip(Impression._fields, zip(*step["impressions"], strict=True), strict=True)
            )
            self._learn(*(shown[name] for name in ("visitor", "item", "slot", "reward")))
            served = (np.array(shown[name]) for name in ("time", "reward", "propensity", "offered"))
            self.tally = self.tally.served(*served)
        else:  # Rows of a log, which another process may have brought at the same time.
            keys = np.array(step["keys"], np.uint64)
            if len(new := first_new(keys, self.log_keys)):
                self._learn(*zip(*(step["log"][row] for row in new), strict=True))
                self.log_keys = np.sort(np.concatenate([self.log_keys, keys[new]]), kind="stable")
        self.step += 1
        self.unsaved += time.perf_counter() - began

    def _learn(self, *columns: Any) -> None:
        """The columns are each impression's visitor, item, slot and reward."""
        visitors, rows = (
            self.visitors.learn(columns[0]),
            np.array([*map(self.rows.get, columns[1])]),
        )
        slots, rewards = np.array(columns[2]), np.array(columns[3])
        offers = {"context": visitors, "arms": rows[:, None]}
        self.agent.observe_batch(offers, 0 * rows, rewards, slots + 1 if slots.any() else None)
        self.tally = self.tally.learnt(rows, rewards, self.agent.task.places.of(slots), visitors)
