"""No page or reward that was acknowledged is lost, and each is learnt once."""

import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
from pyarrow import parquet

from bandit_serve import Recommender, replica


def assert_whole(shop, pages, rewarded, path):
    """There may be more, which were stored just before their caller died."""
    shop.learn()
    shop.export(path)
    log = parquet.read_table(path).to_pydict()
    rows = dict(zip(log["page"], log["reward"], strict=True))
    assert pages <= rows.keys()
    assert all(rows[page] == 1 for page in rewarded)
    stats = shop.stats()
    assert (
        sum(item["impressions"] for item in stats)
        == shop._replica.learner.agent.rounds
        == len(rows)
    )
    assert sum(item["reward"] + item["late"] for item in stats) == sum(rows.values())


def work(folder, notes):
    """Each line of the notes is written only after its call has returned."""
    replica.RESTART_SECONDS, replica.SAVING_SHARE = 0, 1e9  # A snapshot at each chance.
    with Recommender(folder) as shop, notes.open("a", buffering=1) as file:
        for number in range(100_000):
            page = shop.rank({"kind": "abc"[number % 3]})
            file.write(f"page {page.id}\n")
            if number % 2:
                shop.reward(page.id, page.items[0])
                file.write(f"reward {page.id}\n")
            if number % 10 == 9:
                shop.learn()


def noted(notes, kind):
    lines = notes.read_text().splitlines() if notes.exists() else []
    return {line.split()[1] for line in lines if line.startswith(kind)}


def test_processes_that_are_killed_at_any_moment(open_shop, database, fork, tmp_path):
    open_shop(agent="beta-ts", database=database).close()
    notes = tmp_path / "notes"
    for turn in range(4):
        enough = len(noted(notes, "page")) + 25 + 7 * turn
        workers = [fork(work, tmp_path / "shop", notes) for _ in range(2)]
        while len(noted(notes, "page")) < enough:
            assert all(worker.is_alive() for worker in workers)
            time.sleep(0.003)
        for worker in workers:
            worker.kill()
            worker.join()
    assert_whole(open_shop(None), noted(notes, "page"), noted(notes, "reward"), tmp_path / "log.pq")


def test_a_full_disk_is_an_error_and_the_shop_goes_on_once_there_is_room(open_shop, fork, tmp_path):
    def fill():
        shop, pages, rewarded, failures = open_shop(agent="beta-ts"), set(), set(), 0
        for size in (500_000, 700_000, resource.RLIM_INFINITY):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            for number in range(300):
                try:
                    if number % 50 == 49:
                        shop.learn()
                    pages.add((page := shop.rank({"note": "x" * 1000})).id)
                    shop.reward(page.id, page.items[0])
                    rewarded.add(page.id)
                except OSError:
                    failures += 1
        assert failures
        assert len(pages) > 300
        for opened in (shop, open_shop(None)):
            assert_whole(opened, pages, rewarded, tmp_path / "log.pq")

    (process := fork(fill)).join()
    assert process.exitcode == 0


def test_threads_rank_reward_and_learn_at_once(open_shop, database, tmp_path):
    shop = open_shop(database=database)

    def visit(number):
        page = shop.rank({"age": number})
        shop.reward(page.id, page.items[0])
        if number % 20 == 0:
            shop.learn()
        return page.id

    with ThreadPoolExecutor(4) as pool:
        pages = set(pool.map(visit, range(120)))
    assert len(pages) == 120
    assert_whole(shop, pages, pages, tmp_path / "log.pq")


def test_openings_and_forks_do_not_repeat_each_others_draws(open_shop, fork, tmp_path):
    def draws(shop):
        return "".join(shop.rank().items[0] for _ in range(30))

    shop = open_shop()
    fork(lambda: (tmp_path / "forked").write_text(draws(shop))).join()
    first = draws(shop)
    assert len({first, draws(open_shop()), (tmp_path / "forked").read_text()}) == 3
    assert draws(open_shop(folder="same seed")) == first


def test_an_opening_that_has_fallen_behind_the_steps_takes_the_snapshot(open_shop, database):
    one, other = open_shop(database=database, keep=0), open_shop(None)
    for _ in range(3):
        one.rank()
        one.learn()
    assert other.stats() == one.stats()
    assert sum(item["impressions"] for item in other.stats()) == 3


def test_two_servers_on_postgresql_and_one_is_killed(postgres, serve, open_shop, tmp_path):
    (tmp_path / "items.csv").write_text("id,price\nhat,20\ncap,10\nboot,60\n")
    shared = [
        "--catalogue",
        tmp_path / "items.csv",
        "--database",
        postgres,
        "--wait=0.1",
        "--seed=0",
    ]
    (doomed, first), (_, second) = (serve(tmp_path / name, *shared) for name in ("one", "two"))
    pages, rewarded, enough = set(), set(), threading.Event()

    def visit(ranking, rewarding):
        with httpx2.Client(trust_env=False) as client:
            for _ in range(120):
                with suppress(httpx2.TransportError):
                    page = client.post(f"{ranking}/rank", json={}).raise_for_status().json()
                    pages.add(page["id"])
                    reward = {"id": page["id"], "item": page["items"][0], "value": 1}
                    client.post(f"{rewarding}/reward", json=reward).raise_for_status()
                    rewarded.add(page["id"])
                if len(rewarded) > 120:
                    enough.set()

    with ThreadPoolExecutor(3) as pool:
        visits = [
            pool.submit(visit, *pair)
            for pair in [(first, second), (second, first), (second, second)]
        ]
        enough.wait(60)
        doomed.kill()
    for done in visits:
        done.result()
    assert_whole(
        open_shop(None, "third machine", database=postgres, wait=0),
        pages,
        rewarded,
        tmp_path / "log.pq",
    )
    with httpx2.Client(trust_env=False) as client:
        client.post(f"{second}/learn")
        learnt = sum(item["impressions"] for item in client.get(f"{second}/stats").json())
    assert learnt == parquet.read_metadata(tmp_path / "log.pq").num_rows
