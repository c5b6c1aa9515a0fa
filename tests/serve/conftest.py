import multiprocessing
import os
import socket
import time
import uuid
from contextlib import suppress

import httpx2
import pyarrow as pa
import pytest
import sqlalchemy as sa
import torch
from PIL import Image

from bandit_serve import Recommender
from bandit_serve.server import app, background, command  # noqa: F401  Forks inherit them.

torch.set_num_threads(1)

SMALL = {"hidden": 4, "seed": 0}


@pytest.fixture
def postgres():
    """An empty database on the server that .ci/run starts."""
    if not (server := os.getenv("BANDIT_TEST_POSTGRES")):
        pytest.skip("set BANDIT_TEST_POSTGRES to a PostgreSQL server's URL")
    url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"t{uuid.uuid4().hex}"
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    yield url.set(drivername="postgresql", database=name).render_as_string(hide_password=False)
    with engine.connect() as connection:
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
def items():
    return pa.table({"id": ["hat", "cap", "boot", "sock"], "price": [20, 10, 60, 5]})


@pytest.fixture
def photos(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for colour in ("red", "green", "blue", "gold", "black"):
        Image.new("RGB", (24, 12), colour).save(folder / f"{colour}.png")
    return folder


@pytest.fixture
def open_shop(tmp_path, items, request):
    """Opens the test's shop, by default with no wait. Each is closed with the test."""
    shops = []
    for name in {"database", "postgres"} & set(request.fixturenames):
        request.getfixturevalue(name)  # So that it outlasts the shops.

    def open_it(catalogue=items, folder="shop", **settings):
        small = SMALL if catalogue is not None and "agent" not in settings else {}
        defaults = small | ({"wait": 0} if catalogue is not None else {})
        shops.append(Recommender(tmp_path / folder, catalogue, **defaults | settings))
        return shops[-1]

    yield open_it
    for shop in shops:
        shop.close()


@pytest.fixture
def fork():
    """Runs a function in another process, which is spared importing torch again."""
    processes = []

    def start(function, *arguments):
        processes.append(
            multiprocessing.get_context("fork").Process(target=function, args=arguments)
        )
        processes[-1].start()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.join()


@pytest.fixture
def serve(fork, monkeypatch):
    """Runs `bandit-serve`, and returns its process and its address once it answers."""
    monkeypatch.setattr(background, "PAUSE", 0.05)

    def start(*arguments):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        process = fork(command.main, [*map(str, arguments), f"--port={port}"])
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            while process.is_alive():
                with suppress(httpx2.TransportError):
                    client.get("/health")
                    return process, str(client.base_url).rstrip("/")
                time.sleep(0.05)
        pytest.fail("the server did not start")

    return start
