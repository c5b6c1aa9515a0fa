"""How quickly bandit_serve ranks and restarts, on one core and with its ledger in SQLite.

python benchmarks/serving.py                  # All parts. Vowpal Wabbit comes with the peers extra.
python benchmarks/serving.py ranking peer http restart
python benchmarks/serving.py floor --data FOLDER  # What the floor costs, on FOLDER/appeal.
"""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import threadpoolctl
import torch
from scipy.special import expit

import bandit_envs
from bandit_envs.catalogue_bandit import CatalogueBandit
from bandit_serve import Recommender

FEATURES = 32
COUNTRIES = ["de", "fr", "it", "es", "pl"]
rng = np.random.default_rng(0)
clock = time.perf_counter

Visitor = Callable[[], dict[str, Any] | None]


def of_a_kind() -> dict[str, Any]:
    return {"country": COUNTRIES[int(5 * rng.random())], "mobile": rng.random() < 0.5}


def unique() -> dict[str, Any]:
    """With a number that never recurs, so that nothing worked out for one serves another."""
    return of_a_kind() | {"age": 18 + 60 * rng.random()}


VISITORS: dict[str, Visitor] = {"none": lambda: None, "of 10 kinds": of_a_kind, "unique": unique}


class World:
    """Items with normal features, whose click rates average about 2%."""

    def __init__(self, items: int) -> None:
        self.features = rng.normal(size=(items, FEATURES)).round(4)
        self.rates = expit(-4.1 + 0.5 * self.features[:, 0] + 0.3 * rng.normal(size=items))
        columns = {f"f{j}": column for j, column in enumerate(self.features.T)}
        self.table = pa.table({"id": list(map(str, range(items)))} | columns)

    def is_clicked(self, item: str) -> bool:
        return bool(rng.random() < self.rates[int(item)])

    def play(self, shop: Recommender, visitor: Visitor, pages: int, **options: Any) -> np.ndarray:
        """The seconds that each ranking took. The shop learns after every 500."""
        seconds = np.empty(pages)
        for number in range(pages):
            fields, began = visitor(), clock()
            page = shop.rank(fields, **options)
            seconds[number] = clock() - began
            for item in filter(self.is_clicked, page.items):
                shop.reward(page.id, item)
            if number % 500 == 499:
                shop.learn()
        return seconds

    @contextmanager
    def shop(self, visitor: Visitor, pages: int = 1500) -> Iterator[Recommender]:
        """The default agent, once it has learnt from some pages."""
        with (
            tempfile.TemporaryDirectory() as folder,
            Recommender(folder, self.table, wait=0, seed=0) as shop,
        ):
            self.play(shop, visitor, pages)
            yield shop


def ranking() -> None:
    for items, pages in ((1000, 3000), (100_000, 500)):
        world = World(items)
        with world.shop(unique, pages // 2) as shop:
            shop.learn()
            cases: dict[str, Any] = {"1 slot": {}, "3 slots": {"slots": 3}}
            if items == 1000:
                cases["1 slot, all listed"] = {"candidates": world.table["id"].to_pylist()}
            for case, options in cases.items():
                median, tail = 1e3 * np.quantile(
                    world.play(shop, unique, pages, **options), [0.5, 0.99]
                )
                name = f"{items:,} items, {case}"
                print(f"{name}: median {median:.2f} ms, 99th percentile {tail:.2f} ms")


def peer() -> None:
    """Vowpal Wabbit's quickest form: ε-greedy, on items parsed beforehand, and with no log."""
    import vowpalwabbit

    world = World(1000)
    looks = (" ".join(f"{j}:{x}" for j, x in enumerate(row)) for row in world.features)
    lines = [f"|id {item} |looks {text}" for item, text in enumerate(looks)]
    for name, visitor in VISITORS.items():
        workspace = vowpalwabbit.Workspace("--cb_explore_adf --epsilon 0.02 -q vl -b 22 --quiet")
        examples, seconds = [workspace.parse([line])[0] for line in lines], []
        for _ in range(3000):
            fields, began = visitor(), clock()
            words = (
                f"age:{v / 80}" if k == "age" else f"{k}={v}" for k, v in (fields or {}).items()
            )
            shared = [f"shared |v {' '.join(words)}"] if fields else []
            parsed = workspace.parse([*shared, "|"])[:1] if shared else []
            chances = np.array(workspace.predict(parsed + examples))
            item = int(chances.cumsum().searchsorted(rng.random() * chances.sum()))
            seconds.append(clock() - began)
            cost = -world.is_clicked(str(item))
            workspace.learn([*shared, f"0:{cost}:{chances[item]} {lines[item]}"])
        with world.shop(visitor) as shop:
            ours, theirs = 1 / world.play(shop, visitor, 3000).mean(), 1 / np.mean(seconds)
        print(
            f"1,000 items, visitors {name}: {ours:,.0f} decisions a second, "
            f"Vowpal Wabbit {theirs:,.0f}: {ours / theirs:.1f} times"
        )


@contextmanager
def server(folder: Path) -> Iterator[int]:
    """The port of `bandit-serve`, once it has ranked. It is killed afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = [sys.executable, "-m", "bandit_serve", str(folder), f"--port={port}"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError):
                    ask(port, "rank", b"")
                    break
                time.sleep(0.05)
            yield port
        finally:
            process.kill()


def ask(port: int, path: str, body: bytes | None = None) -> Any:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/{path}", body) as response:
        return json.load(response)


async def visit(port: int, world: World, until: float, pause: float, seconds: list[float]) -> None:
    """One connection's rankings and clicks. A full client would use more of the core than we."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def post(path: str, fields: dict[str, Any]) -> Any:
        body = json.dumps(fields)
        head = "Host: localhost\r\nContent-Type: application/json\r\nContent-Length"
        writer.write(f"POST /{path} HTTP/1.1\r\n{head}: {len(body)}\r\n\r\n{body}".encode())
        lines = (await reader.readuntil(b"\r\n\r\n")).lower()
        assert lines.startswith(b"http/1.1 200"), lines
        return json.loads(await reader.readexactly(int(lines.split(b"length:")[1].split()[0])))

    due = time.perf_counter() + pause * rng.random()
    while time.perf_counter() < until:
        await asyncio.sleep(due - time.perf_counter())
        began, due = time.perf_counter(), due + pause
        page = await post("rank", {"visitor": unique()})
        seconds.append(time.perf_counter() - began)
        if world.is_clicked(item := page["items"][0]):
            await post("reward", {"id": page["id"], "item": item, "value": 1})
    writer.close()


def http(duration: float = 15) -> None:
    """The server, its learning and the clients all share the one core."""

    async def load(port: int, pause: float) -> list[float]:
        until, seconds = time.perf_counter() + duration, list[float]()
        await asyncio.gather(*(visit(port, world, until, pause, seconds) for _ in range(8)))
        return seconds

    world, ranked = World(1000), 0
    with tempfile.TemporaryDirectory() as folder:
        with Recommender(folder, world.table, wait=0, seed=0) as shop:
            ranked += len(world.play(shop, unique, 1500))
        Recommender(folder, wait=1).close()
        with server(Path(folder)) as port:
            for name, pause in {"600 a second asked": 8 / 600, "flat out": 0}.items():
                seconds = asyncio.run(load(port, pause))
                ranked += len(seconds)
                behind = ranked + 1 - ask(port, "overview")["impressions"]
                median, tail = 1e3 * np.quantile(seconds, [0.5, 0.99])
                print(
                    f"HTTP, 8 connections, {name}: {len(seconds) / duration:,.0f} rankings a "
                    f"second, median {median:.1f} ms, 99th percentile {tail:.1f} ms; "
                    f"{behind:,} pages were yet to be learnt at the end"
                )


def restart(pages: int = 1_000_000) -> None:
    """From starting the command to its first ranking, where the last process was never closed."""
    world = World(1000)
    with tempfile.TemporaryDirectory() as folder:
        shop, began = Recommender(folder, world.table, wait=0, seed=0), time.perf_counter()
        for number in range(1, pages + 1):
            page = shop.rank()
            if world.is_clicked(page.items[0]):
                shop.reward(page.id, page.items[0])
            if number % 10_000 == 0:
                shop.learn()
        filled, began = time.perf_counter() - began, time.perf_counter()
        with server(Path(folder)) as port:
            seconds, learnt = time.perf_counter() - began, ask(port, "overview")["impressions"]
        size = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        shop.close()
    print(
        f"Restart with {learnt:,} learnt pages: {seconds:.1f} s. "
        f"Serving and learning them took {filled:.0f} s, and the ledger is {size:.0f} MB"
    )


def floor(data: Path, pages: int = 30_000) -> None:
    """Expected clicks on photos that people rated, with the default agent and backbone."""
    rates = CatalogueBandit(data / "appeal" / "appeal.csv").rates
    photos = bandit_envs.read_catalogue(data / "appeal" / "appeal.csv", drop=["rate", "category"])
    rate = dict(zip(photos.ids, rates, strict=True))
    with (
        tempfile.TemporaryDirectory() as folder,
        Recommender(folder, photos, wait=0, seed=0) as shop,
    ):
        earned = []
        for number in range(1, pages + 1):
            page = shop.rank()
            earned.append(rate[page.items[0]])
            if rng.random() < earned[-1]:
                shop.reward(page.id, page.items[0])
            if number % 200 == 0:
                shop.learn()
        share, lift = shop.settings.options["floor"], shop.overview()["lift"]
    late = np.mean(earned[-pages // 3 :])
    without = (late - share * rates.mean()) / (1 - share)
    print(
        f"The last third of {pages:,} pages earn {late:.2%}, and off the floor {without:.2%}: "
        f"a floor of {share:.0%} costs {1 - late / without:.1%} of the clicks.\n"
        f"At random: {rates.mean():.2%}. The true lift is {np.mean(earned) - rates.mean():+.2%}, "
        f"and the dashboard's {lift['value']:+.2%} ({lift['low']:+.2%} to {lift['high']:+.2%})."
    )


def main() -> None:
    global clock
    parts = {part.__name__: part for part in (ranking, peer, http, restart)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(parts))
    parser.add_argument("--data", type=Path, default=Path(), help="as for clicks.py")
    parser.add_argument(
        "--cpu", action="store_true", help="time rankings in CPU time, if it is busy"
    )
    options = parser.parse_args()
    parts["floor"] = lambda: floor(options.data)
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"there is no part {min(unknown)}, only {', '.join(parts)}")
    clock = time.thread_time if options.cpu else clock
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # Servers inherit it.
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    for name in options.parts:
        parts[name]()
        sys.stdout.flush()


if __name__ == "__main__":
    main()
