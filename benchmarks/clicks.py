"""Expected clicks lost in the worlds of click_worlds.py, as a Markdown table.

    pip install ".[peers,timm]"
    python benchmarks/clicks.py --data FOLDER

Each finished run is stored under --out, so a stopped command continues. Delete an agent's results
there after changing its code. Every run has one thread.
"""

import argparse
import functools
import itertools
import json
import multiprocessing
import re
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import threadpoolctl
import torch
from click_worlds import WORLDS
from scipy import stats
from tqdm import tqdm

import agents
from agents.files import atomic_write

BASELINES = ("random", "beta", "vw")
TITLES = {"beta": "Beta Thompson, told the mean rate", "vw": "Vowpal Wabbit"}
PRIOR_CLICKS = 1.0

COMPONENTS = 32
BLOCK = 20
TUNING_SEED = 100
LOGISTIC = "--loss_function logistic --link logistic"
VW_GRID = [
    f"{rule} -l {rate} {link}".strip()
    for link, rates, gammas in [("", (0.003, 0.03), (100, 1000)), (LOGISTIC, (0.03, 0.3), (3, 30))]
    for rule in [*(f"--squarecb --gamma_scale {g}" for g in gammas), "--epsilon 0.05", "--bag 4"]
    for rate in rates
]
# The best of VW_GRID by `--tune-vw --backbone-size 160`, with `--rounds 30000` on catalogue and
# churn and 20000 on shortlist and unrelated. The other worlds take those of the most similar one.
VW_SETTINGS = {
    **dict.fromkeys(["catalogue", "churn"], "--bag 4 -l 0.03"),
    **dict.fromkeys(["shortlist", "classes"], "--bag 4 -l 0.003"),
    **dict.fromkeys(["unrelated", "abtest", "variants", "latecomer"], f"--bag 4 -l 0.3 {LOGISTIC}"),
}


@dataclass(frozen=True)
class Run:
    """`settings` are Vowpal Wabbit's, and `rounds` shortens the world's episode."""

    world: str
    agent: str
    seed: int
    backbone: str
    backbone_size: int | None
    settings: str = ""
    rounds: int | None = None

    def file(self, out: Path) -> Path:
        """Named after all that the result depends on, so that other options never reuse it."""
        looks = () if self.agent in ("random", "beta") else (self.backbone, self.backbone_size)
        words = " ".join(map(str, filter(None, [self.agent, *looks, self.settings, self.rounds])))
        return out / self.world / re.sub(r"[^\w.]+", "-", words) / f"{self.seed}.json"


class Baseline:
    """Plays by item number, which it reads from the environment, and expects rewards in order."""

    def __init__(self, env: Any, seed: int) -> None:
        self.env, self.rng = env, np.random.default_rng(seed)
        self.waiting: deque[tuple[int, float]] = deque()

    def act(self, arms: Any, mask: np.ndarray | None = None) -> int:
        places = np.arange(len(arms)) if mask is None else np.flatnonzero(mask)
        items = self.env.shown[places]
        choice, chance = self.choose(items)
        self.waiting.append((items[choice], chance))
        return int(places[choice])

    def observe(self, arms: Any, action: int, reward: float) -> None:
        self.learn(*self.waiting.popleft(), reward)

    def choose(self, items: np.ndarray) -> tuple[int, float]:
        """A place among `items`, and its chance. Uniform unless overridden."""
        return int(self.rng.integers(len(items))), 1 / len(items)

    def learn(self, item: int, chance: float, reward: float) -> None:
        pass


class BetaThompson(Baseline):
    """Each item's own counts, on a prior of `PRIOR_CLICKS` clicks at the world's mean rate."""

    def __init__(self, env: Any, seed: int) -> None:
        super().__init__(env, seed)
        self.clicks = np.full(len(env.rates), PRIOR_CLICKS)
        self.misses = self.clicks * (1 / env.rates.mean() - 1)

    def choose(self, items: np.ndarray) -> tuple[int, float]:
        return int(self.rng.beta(self.clicks[items], self.misses[items]).argmax()), np.nan

    def learn(self, item: int, chance: float, reward: float) -> None:
        self.clicks[item] += reward
        self.misses[item] += 1 - reward


class VowpalWabbit(Baseline):
    """`--cb_explore_adf` on each item's id and features (N, D).

    While an offer repeats, its chances are computed once for `BLOCK` impressions. It learns from
    the shown item alone, which is the only one that its default update, MTR, trains on.
    """

    def __init__(self, env: Any, seed: int, features: np.ndarray, settings: str) -> None:
        import vowpalwabbit

        super().__init__(env, seed)
        options = f"--cb_explore_adf {settings} --random_seed {seed} -b 22 --quiet"
        self.workspace = vowpalwabbit.Workspace(options)
        self.costs = (1, -1) if LOGISTIC in settings else (0, -1)  # Of a miss, and of a click.
        self.lines = [
            f"|id {item} |looks " + " ".join(f"{i}:{value:.4f}" for i, value in enumerate(row))
            for item, row in enumerate(features)
        ]
        self.examples = [self.workspace.parse([line])[0] for line in self.lines]
        self.offer = b""
        self.draws: list[int] = []

    def choose(self, items: np.ndarray) -> tuple[int, float]:
        if not self.draws or items.tobytes() != self.offer:
            self.offer = items.tobytes()
            self.chances = np.array(self.workspace.predict([self.examples[i] for i in items]))
            total = self.chances.cumsum()
            self.draws = total.searchsorted(total[-1] * self.rng.random(BLOCK)).tolist()
        choice = self.draws.pop()
        return choice, self.chances[choice]

    def learn(self, item: int, chance: float, reward: float) -> None:
        self.workspace.learn([f"0:{self.costs[int(reward)]}:{chance} {self.lines[item]}"])


def components(env: Any, backbone: str, size: int | None) -> np.ndarray:
    """The top principal components (N, D) of the items' features, scaled to a mean length of 1."""
    if hasattr(env, "catalogue"):
        pictures = (env.catalogue.pictures_at([i])[0] / 255 for i in range(len(env.rates)))
    else:
        pictures = (env.examples.input(i) for i in range(len(env.rates)))
    features = np.stack(list(map(extractor(backbone, size), pictures)))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    left, values, _ = np.linalg.svd(features - features.mean(axis=0), full_matrices=False)
    scores = (left * values)[:, : min(COMPONENTS, len(features) - 1)]
    return scores / np.linalg.norm(scores, axis=1).mean()


@functools.cache
def extractor(backbone: str, size: int | None) -> Callable[[np.ndarray], np.ndarray]:
    """From a picture (3, H, W) in [0, 1] to the timm model's features, computed once for each."""
    import timm

    model: Any = timm.create_model(backbone, pretrained=True, num_classes=0).eval()
    side = size or model.pretrained_cfg["input_size"][-1]
    if hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(side, side))
    mean, std = (torch.tensor(model.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    known: dict[int, np.ndarray] = {}

    @torch.inference_mode()
    def features(picture: np.ndarray) -> np.ndarray:
        if (key := hash(picture.tobytes())) not in known:
            pixels = torch.tensor(picture[None], dtype=torch.float32)
            pixels = torch.nn.functional.interpolate(pixels, side, mode="bicubic", antialias=True)
            known[key] = model((pixels - mean) / std)[0].numpy()
        return known[key]

    return features


def make_agent(run: Run, env: Any) -> Any:
    if run.agent == "random":
        return Baseline(env, run.seed)
    if run.agent == "beta":
        return BetaThompson(env, run.seed)
    if run.agent == "vw":
        features = components(env, run.backbone, run.backbone_size)
        return VowpalWabbit(env, run.seed, features, run.settings)
    looks = {"backbone": run.backbone, "backbone_size": run.backbone_size}
    settings = looks if run.agent.startswith(("cnn-", "neural-")) else {}
    return agents.make(
        run.agent, env.observation_space, env.action_space, seed=run.seed, **settings
    )


def play(run: Run, data: Path, out: Path) -> None:
    world = WORLDS[run.world]
    env: Any = world(data, run.seed)
    env.rounds = min(env.rounds, run.rounds or env.rounds)
    began = time.process_time()
    lost = agents.run_episode(env, make_agent(run, env), run.seed, world.delay).regret[-1]
    result = {"lost": float(lost), "seconds": time.process_time() - began}
    run.file(out).parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(run.file(out)) as temporary:
        temporary.write_text(json.dumps(result))


def one_thread() -> None:
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)


def play_missing(runs: Sequence[Run], options: argparse.Namespace) -> None:
    missing = [run for run in runs if not run.file(options.out).exists()]
    job = functools.partial(play, data=options.data, out=options.out)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(options.jobs, spawn, one_thread) as pool:
        for _ in tqdm(pool.map(job, missing), total=len(missing), unit=" runs", disable=None):
            pass


def results(runs: Sequence[Run], out: Path, name: str) -> np.ndarray:
    return np.array([json.loads(run.file(out).read_text())[name] for run in runs])


def table(groups: dict[tuple[str, str], list[Run]], out: Path) -> Iterator[str]:
    yield "| world | agent | seeds | clicks lost | 95% interval | worst seed | seconds a run |"
    yield "|---|---|--:|--:|--:|--:|--:|"
    for (world, agent), runs in groups.items():
        lost, seconds = results(runs, out, "lost"), results(runs, out, "seconds")
        interval = "–"
        if len(lost) > 1:
            interval = f"± {stats.t.ppf(0.975, len(lost) - 1) * stats.sem(lost):,.0f}"
        yield (
            f"| {world} | {TITLES.get(agent, agent)} | {len(lost)} | {lost.mean():,.0f} "
            f"| {interval} | {lost.max():,.0f} | {seconds.mean():.1f} |"
        )


def runs_of(options: argparse.Namespace, world: str, agent: str, settings: str) -> list[Run]:
    count = WORLDS[world].seeds
    usual = range(TUNING_SEED, TUNING_SEED + count // 4) if options.tune_vw else range(count)
    looks = options.backbone, options.backbone_size
    return [
        Run(world, agent, seed, *looks, settings, options.rounds)
        for seed in dict.fromkeys(options.seeds or usual)
    ]


def tune_vw(options: argparse.Namespace) -> None:
    grids = {
        world: {(world, each): runs_of(options, world, "vw", each) for each in VW_GRID}
        for world in options.worlds
    }
    play_missing([r for grid in grids.values() for runs in grid.values() for r in runs], options)
    for world, groups in grids.items():
        _, best = min(groups, key=lambda key: results(groups[key], options.out, "lost").mean())
        print(*table(groups, options.out), f'\n"{world}": "{best}",\n', sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, required=True, help="the folder that click_worlds.py describes")
    add("--worlds", nargs="+", choices=list(WORLDS), default=list(WORLDS))
    add("--agents", nargs="+", default=[*BASELINES, "cnn-ts", "cnn-ucb"], help="%(default)s")
    add("--seeds", type=int, nargs="+", help="by default 0 to 7, and 0 to 79 for abtest")
    add("--jobs", type=int, default=2)
    add("--backbone", default="resnet18.a1_in1k")
    add("--backbone-size", type=int)
    add("--rounds", type=int, help="shorten the episodes, for a quick look")
    add("--out", type=Path, default=Path("runs/clicks"))
    add("--tune-vw", action="store_true", help="try Vowpal Wabbit's grid, on seeds from 100")
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"--data {options.data} is not a folder")
    if unknown := set(options.agents) - {*BASELINES, *agents.AGENTS}:
        parser.error(f"there is no agent {min(unknown)!r}")

    if options.tune_vw:
        tune_vw(options)
        return
    groups = {
        (world, agent): runs_of(options, world, agent, VW_SETTINGS[world] if agent == "vw" else "")
        for world in options.worlds
        for agent in options.agents
    }
    play_missing([*itertools.chain(*groups.values())], options)
    print(*table(groups, options.out), sep="\n")


if __name__ == "__main__":
    main()
