"""Serve the packaged digits, or a folder of your photos, to simulated visitors.

Each subfolder of pictures has a hidden click rate, or each picture if there are no subfolders.
"""

import math
import threading
import time
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

import bandit_envs
from bandit_lab.commands.cli import Parser
from bandit_lab.messages import say
from bandit_serve.recommender import Recommender
from bandit_serve.server.command import serve

DIGITS_OF_EACH = 6
LOWEST, HIGHEST = 0.01, 0.15


def digits() -> bandit_envs.Catalogue:
    images, labels = bandit_envs.load_mnist("sample")
    rows = {
        f"{digit}/{number}": row
        for digit in range(10)
        for number, row in enumerate(np.flatnonzero(labels == digit)[:DIGITS_OF_EACH])
    }
    pictures = images[list(rows.values())].reshape(-1, 1, 28, 28).repeat(3, axis=1)
    return bandit_envs.Catalogue(rows, pictures=pictures)


def click_rate(item: str) -> float:
    """Most kinds get few clicks, and a few get many."""
    appeal = xxhash.xxh3_64_intdigest(item.partition("/")[0].encode()) / 2**64
    return LOWEST + (HIGHEST - LOWEST) * appeal**3


def visit(shop: Recommender, each_second: float) -> None:
    """Until the shop is closed. They click at once or never, so their pages need not wait."""
    rng = np.random.default_rng()
    with suppress(ValueError):
        while True:
            pages = []
            for _ in range(math.ceil(each_second)):
                page = shop.rank()
                if rng.random() < click_rate(page.items[0]):
                    shop.reward(page.id, page.items[0])
                pages.append(page.id)
                time.sleep(1 / each_second)
            shop.learn(pages)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("photos", nargs="?", type=Path, help="a folder of pictures (default: the packaged digits)")
    add("--visitors", type=float, default=50, help="how many come each second (default: 50)")
    add("--port", type=int, default=8000, help="(default: 8000)")
    parser.run(_run, argv)


def _run(flags: Namespace) -> None:
    # A floor this high measures the lift within a minute.
    settings: dict[str, Any] = {"floor": 0.1}
    if not flags.photos:
        settings["backbone"] = None  # So the digits need no download.
    name = flags.photos.resolve().name if flags.photos else "digits"
    with Recommender(Path("runs", "demo", name), flags.photos or digits(), **settings) as shop:
        if flags.visitors > 0:
            threading.Thread(target=visit, args=(shop, flags.visitors), daemon=True).start()
        say(f"The dashboard is at http://127.0.0.1:{flags.port}, and the ledger in {shop.folder}")
        serve(shop, "127.0.0.1", flags.port)


if __name__ == "__main__":
    main()
