"""Serve a recommender over HTTP, with a dashboard. It learns in the background.

examples:
  bandit-serve shop --catalogue photos
  bandit-serve shop --catalogue items.csv --wait 300 --set backbone=none floor=0.05
  bandit-serve shop --export log.parquet
"""

import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bandit_lab.commands.cli import Parser, setting
from bandit_lab.messages import say
from bandit_serve.errors import needing

if TYPE_CHECKING:  # These import torch, which --help should not wait for.
    from bandit_serve.recommender import Recommender

TOKEN, DATABASE = "BANDIT_SERVE_TOKEN", "BANDIT_SERVE_DATABASE"


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="the recommender's folder, which is made if there is none")
    add("--catalogue", help="a folder of pictures, or a table of items")
    parser.add_list("--drop", "COLUMN", "columns of the catalogue to leave out")
    parser.add_list("--categorical", "COLUMN", "columns of the catalogue whose numbers are codes")
    add("--log", help="first learn this click log's rows, each once")
    parser.add_log_set()
    add("--database", default=os.getenv(DATABASE), help=f"a PostgreSQL URL (or set {DATABASE})")
    add("--wait", type=float, metavar="SECONDS", help="until silence is reward 0 (default: 600)")
    add(
        "--keep",
        type=float,
        metavar="SECONDS",
        help="until learnt pages are dropped (default: inf)",
    )
    add("--agent", help="(default: cnn-ts)")
    add("--seed", type=int)
    parser.add_list("--set", "KEY=VALUE", "an agent's setting: floor=0.05", setting)
    add("--host", default="127.0.0.1", help="any but loopback needs a token (default: 127.0.0.1)")
    add("--port", type=int, default=8000, help="(default: 8000)")
    add("--token", default=os.getenv(TOKEN), help=f"what requests must carry (or set {TOKEN})")
    parser.add_list("--allow-origin", "URL", "a site whose pages may rank and reward")
    add("--export", type=Path, metavar="FILE", help="write the pages as a click log, and stop")
    parser.run(_run, argv)


def _run(flags: Namespace) -> None:
    with needing("serve"):
        from bandit_serve.server.access import is_loopback

    if not (flags.token or flags.export or is_loopback(flags.host)):
        raise ValueError(f"others could reach --host {flags.host}, so set {TOKEN} or --token")
    origins = [origin.rstrip("/") for origin in flags.allow_origin or []]
    for origin in origins:
        if not origin.startswith(("http://", "https://")) or origin.count("/") > 2 or "*" in origin:
            raise ValueError(f"--allow-origin takes a site like https://shop.example, not {origin}")
    if not 0 <= flags.port < 2**16:
        raise ValueError(f"--port must be from 0 to 65535, not {flags.port}")
    with _open(flags) as shop:
        if flags.export:
            say(f"Wrote {shop.export(flags.export):,} rows to {flags.export}")
        else:
            serve(shop, flags.host, flags.port, flags.token or None, origins)


def _open(flags: Namespace) -> "Recommender":
    from bandit_lab.logs.source import Source
    from bandit_serve.recommender import Recommender

    if flags.log_set and not flags.log:
        raise ValueError("--log-set goes with --log")
    given: dict[str, Any] = {name: vars(flags)[name] for name in ("wait", "keep", "agent", "seed")}
    return Recommender(
        flags.folder,
        flags.catalogue,
        drop=flags.drop or (),
        categorical=flags.categorical or (),
        log=flags.log and Source(flags.log, dict(flags.log_set or [])).read(),
        database=flags.database,
        **given | dict(flags.set or []),
    )


def serve(
    shop: "Recommender", host: str, port: int, token: str | None = None, origins: Sequence[str] = ()
) -> None:
    """Until the process is told to stop."""
    import gc

    import threadpoolctl
    import torch

    from bandit_serve.server.app import create_app

    with needing("serve"):
        import uvicorn

    # A ranking is too small to gain from more threads, and must not wait long for the learner's.
    torch.set_num_threads(1)
    threadpoolctl.threadpool_limits(1)
    sys.setswitchinterval(0.001)
    say(f"A page that gets no reward within {shop.settings.wait:g} s counts as not clicked.")
    gc.freeze()  # Or each full collection would walk all that torch has imported.
    uvicorn.run(create_app(shop, token, origins), host=host, port=port, access_log=False)
