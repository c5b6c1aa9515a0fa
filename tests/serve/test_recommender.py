import sqlite3
import threading
import time
from collections import Counter, defaultdict
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

import bandit_envs
from bandit_serve import NotFound, Recommender
from bandit_serve.learner import Learner


def play(shop, pages, rate, visitor=lambda: None, slots=1, seed=0):
    rng = np.random.default_rng(seed)
    for number in range(1, pages + 1):
        page = shop.rank(fields := visitor(), slots=slots)
        for item in page.items:
            if rng.random() < rate(item, fields):
                shop.reward(page.id, item, 1.0)
        if number % 100 == 0:
            shop.learn()
    shop.learn()


def totals(shop, *keys):
    return [sum(item[key] for item in shop.stats()) for key in keys]


def favourite(shop, **options):
    return Counter(shop.rank(**options).items[0] for _ in range(100)).most_common(1)[0][0]


def test_it_learns_the_best_item_and_its_rate_and_lift(open_shop):
    shop = open_shop(floor=0.3)
    play(shop, 1500, lambda item, _: 0.3 if item == "cap" else 0.05)
    cap = next(item for item in shop.stats() if item["id"] == "cap")
    assert cap["share"] > 0.6
    assert 0.2 < cap["low"] < 0.3 < cap["high"] < 0.4
    lift = shop.overview()["lift"]
    assert 0 < lift["low"] < lift["served"] - (0.3 + 3 * 0.05) / 4 < lift["high"]


@pytest.mark.parametrize("agent", ["cnn-ts", "lin-ucb", "beta-ts"])
def test_propensities_are_the_frequencies_in_each_slot(open_shop, agent):
    shop = open_shop(agent=agent, floor=0.2, seed=0)
    play(shop, 30, lambda item, _: 0.5 if item == "hat" else 0.2, slots=2)
    seen = defaultdict(list)
    for _ in range(3000):
        page = shop.rank({"age": 30}, ["sock", "hat", "boot"], slots=2)
        for slot, (item, propensity) in enumerate(zip(page.items, page.propensities, strict=True)):
            seen[slot, item].append(propensity)
    assert len(seen) == 6
    for propensities in seen.values():
        assert propensities == pytest.approx(
            [len(propensities) / 3000] * len(propensities), abs=0.03
        )


def test_silence_is_0_after_the_wait_and_a_reward_is_late_only_once_learnt(
    open_shop, database, monkeypatch, tmp_path
):
    shop = open_shop(database=database, wait=600)
    first, slow, silent = (shop.rank(candidates=[item]) for item in ("hat", "cap", "boot"))
    assert shop.reward(first.id, "hat", 1) == "counted"
    assert shop.reward(first.id, "hat", 1) == "repeated"
    with pytest.warns(UserWarning, match="already, which stands"):
        shop.reward(first.id, "hat", 5)
    assert shop.learn() == 0
    with pytest.warns(UserWarning, match="leaves out 3 pages"):
        assert shop.export(tmp_path / "log.parquet") == 0

    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 601)
    assert shop.reward(slow.id, "cap", 1) == "counted"
    assert totals(shop, "impressions") == [0]
    assert (shop.learn(), shop.learn()) == (3, 0)
    assert [shop.reward(silent.id, "boot", 1) for _ in range(2)] == ["late", "repeated"]
    assert shop.learn() == 0
    assert totals(shop, "impressions", "reward", "late") == [3, 2, 1]
    shop.export(tmp_path / "log.parquet")
    exported = parquet.read_table(tmp_path / "log.parquet").to_pydict()
    assert (exported["reward"], exported["late"]) == ([1, 1, 1], [False, False, True])


def test_bad_input_is_named_and_leaves_no_trace(open_shop):
    shop = open_shop()
    page = shop.rank(candidates=["hat"])
    for error, cause, call in [
        (NotFound, "no page", lambda: shop.reward("0" * 30, "hat")),
        (NotFound, "no page", lambda: shop.reward("'; --", "hat")),
        (NotFound, "no page", lambda: shop.learn(["0" * 30])),
        (NotFound, "did not show the item 'cap'", lambda: shop.reward(page.id, "cap")),
        (NotFound, "no item 'coat'", lambda: shop.rank(candidates=["hat", "coat"])),
        (NotFound, "no item 'coat'", lambda: shop.retire("coat")),
        (ValueError, "must be a number", lambda: shop.reward(page.id, "hat", np.nan)),
        (ValueError, "must be a number", lambda: shop.reward(page.id, "hat", "1")),
        (ValueError, "only 4 candidates", lambda: shop.rank(slots=5)),
        (ValueError, "only 0 candidates", lambda: shop.rank(candidates=[])),
        (ValueError, "slots must be", lambda: shop.rank(slots=1.5)),
        (ValueError, "list of ids", lambda: shop.rank(candidates="hat")),
        (ValueError, "list of ids", lambda: shop.rank(candidates=5)),
        (ValueError, "'tags' must be text", lambda: shop.rank({"tags": ["a"]})),
        (ValueError, "too large", lambda: shop.rank({"age": np.inf})),
        (
            ValueError,
            "may have 64 fields",
            lambda: shop.rank(dict.fromkeys(map(str, range(65)), 1)),
        ),
        (ValueError, "no field 'prise'", lambda: shop.add("coat", prise=3)),
        (ValueError, "'cheap' is not a number", lambda: shop.add("coat", price="cheap")),
        (ValueError, "had none", lambda: shop.add("coat", Image.new("RGB", (8, 8)))),
        (ValueError, "cannot tell the id", lambda: shop.add(" hat")),
    ]:
        with pytest.raises(error, match=cause):
            call()
    assert (shop.learn(), len(shop.stats()), totals(shop, "reward")) == (1, 4, [0])


def test_reopening_keeps_settings_and_items_and_what_was_learnt(open_shop, database, items):
    with open_shop(database=database, floor=0.4, wait=0) as shop:
        shop.add("coat", price=90)
        shop.add("hat", price=25)
        shop.retire("cap")
        play(shop, 50, lambda item, _: item == "coat")
        before = shop.overview()
    for catalogue in (None, items):
        with open_shop(catalogue) as shop:
            assert shop.overview() == before
            assert (shop.settings.wait, shop.settings.options["floor"]) == (0, 0.4)
    with pytest.raises(ValueError, match=r"made with floor=0.4, not 0.1"):
        open_shop(None, floor=0.1)
    open_shop(None, wait=5)
    assert open_shop(None).settings.wait == 5


def test_a_changed_catalogue_adds_changes_and_retires(open_shop):
    open_shop().retire("cap")
    with pytest.warns(UserWarning, match="retired 2 items"):
        shop = open_shop(pa.table({"id": ["hat", "cap", "coat"], "price": [21, 11, 90]}))
    found = {
        item["id"]: (item["live"], item["fields"]["price"]) for item in shop.overview()["items"]
    }
    assert {name: price for name, (live, price) in found.items() if live} == {"hat": 21, "coat": 90}


def test_a_catalogue_that_was_read_keeps_its_options_and_scales(open_shop):
    table = pa.table({"id": ["a", "b"], "price": [10, 30], "rate": [0.1, 0.2]})
    shop = open_shop(bandit_envs.read_catalogue(table, drop="rate"))
    shop.add("c", price=25)
    assert shop._replica.learner.agent.encoder.items.rows[:, 0].tolist() == [-1, 1, 0.5]


def test_no_shop_and_a_newer_ledger_are_named_and_its_files_are_private(open_shop, tmp_path):
    with pytest.raises(ValueError, match="give a catalogue"):
        Recommender(tmp_path / "shop")
    with open_shop() as shop:
        shop.rank()
        assert {path.stat().st_mode & 0o077 for path in [shop.folder, *shop.folder.iterdir()]} == {
            0
        }
    with sqlite3.connect(tmp_path / "shop" / "ledger.sqlite") as connection:
        connection.execute("UPDATE bandit_shop SET format = 2")
    with pytest.raises(ValueError, match=r"format version 2.*needs a newer"):
        open_shop(None)


def test_a_databases_password_is_not_kept(open_shop, postgres):
    shop = open_shop(database=postgres.replace("@", ":secret@", 1))
    assert "secret" not in (shop.folder / "database.txt").read_text()


def test_items_that_another_opening_adds_and_retires_take_effect(open_shop, database):
    one, other = open_shop(database=database), open_shop(None)
    page = other.rank(candidates=["hat"])
    one.retire("hat")
    assert sorted(other.rank(slots=3).items) == ["boot", "cap", "sock"]
    assert other.rank(candidates=["hat", "cap"])[1:] == (["cap"], [1])
    assert other.reward(page.id, "hat") == "counted"
    one.add("coat")
    one.add("hat")
    assert sorted(other.rank(candidates=["coat", "hat"], slots=2).items) == ["coat", "hat"]


def test_a_category_that_comes_late_is_learnt_though_old_pages_are_gone(open_shop):
    shop, rng = open_shop(keep=0, floor=0.2), np.random.default_rng(0)
    likes = {"de": "hat", "fr": "cap", "jp": "boot"}

    def rate(item, visitor):
        return 0.3 if likes[visitor["country"]] == item else 0.03

    for countries, pages in ((["de", "fr"], 800), (list(likes), 2000)):
        play(shop, pages, rate, lambda among=countries: {"country": rng.choice(among)})
    shop.close()
    assert sqlite3.connect(shop.folder / "ledger.sqlite").execute(
        "SELECT (SELECT count(*) FROM bandit_pages) + (SELECT count(*) FROM bandit_steps)"
    ).fetchone() == (0,)
    shop = open_shop(None)
    assert totals(shop, "impressions") == [2800]
    assert {country: favourite(shop, visitor={"country": country}) for country in likes} == likes


def test_a_field_of_ids_leaves_room_for_others_and_says_so(open_shop):
    shop = open_shop(agent="beta-ts")
    for number in range(120):
        shop.rank({"user": f"u{number % 40}", "age": number, "member": number % 2 == 0})
    with pytest.warns(UserWarning, match="'user' has values that the agent has no room for"):
        shop.learn()
    assert shop.overview()["visitor_features"][-3:] == ["age", "member=true", "member=false"]
    with pytest.warns(UserWarning, match="'age' holds numbers"):
        shop.rank({"age": "old"})


def test_a_new_picture_is_judged_by_its_looks(open_shop, photos):
    shop = open_shop(photos, backbone=None, floor=0.5, max_values=48)
    play(shop, 500, lambda item, _: 0.5 if item == "red.png" else 0.02)
    shop.add("crimson", Image.new("RGB", (600, 300), "#f01010"))
    shop.add("navy", picture=(photos / "blue.png").read_bytes())
    estimates = {item["id"]: item["estimate"] for item in shop.stats()}
    assert estimates["crimson"] > 2 * estimates["navy"]
    with pytest.raises(ValueError, match="cannot read the picture"):
        shop.add("text", b"<svg/>")
    with pytest.raises(ValueError, match="needs a picture"):
        shop.add("bare")


@pytest.mark.parametrize("slow", ["observe_batch", "encode_items"])
def test_learning_and_new_items_never_block_a_ranking(open_shop, monkeypatch, slow):
    shop, begun, ranked = open_shop(), threading.Event(), threading.Event()
    play(shop, 20, lambda *_: 0.3)
    agent, waited = shop._replica.learner.agent, []

    def held(*arguments, work=getattr(agent, slow)):  # noqa: B008
        with agent._alone():
            begun.set()
            waited.append(ranked.wait(20))
            return work(*arguments)

    monkeypatch.setattr(agent, slow, held)
    shop.rank()
    thread = threading.Thread(target=lambda: (shop.learn(), shop.add("coat")))
    thread.start()
    begun.wait(20)
    page = shop.rank({"age": 1})
    shop.reward(page.id, page.items[0])
    ranked.set()
    thread.join()
    assert waited == [True]


def test_an_interrupted_step_is_not_half_learnt(open_shop, monkeypatch):
    shop = open_shop()

    def interrupted(self, step, take=Learner.take):
        take(self, step)
        self.step -= 1
        raise KeyboardInterrupt

    shop.rank()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(Learner, "take", interrupted)
        shop.learn()
    shop.learn()
    assert totals(shop, "impressions") == [shop._replica.learner.agent.rounds] == [1]


def test_ids_may_be_whole_numbers_and_amounts_decimals(open_shop):
    shop = open_shop(pa.table({"id": [1, 2], "price": [5, 9]}), agent="beta-ts")
    shop.add(3, price=Decimal("7.50"))
    shop.retire(2)
    for number in range(20):
        page = shop.rank({"basket": Decimal(number) / 4}, candidates=np.array([2, 3]))
        shop.reward(page.id, 3, Decimal("0.50"))
    shop.learn()
    assert [(item["id"], item["reward"]) for item in shop.stats()] == [
        ("1", 0),
        ("2", 0),
        ("3", 10),
    ]
    assert shop.overview()["visitor_features"] == ["basket"]


@pytest.mark.parametrize("model", ["cnn", "lin"])
def test_greedy_agents_try_each_item_and_squarecb_minds_no_units(open_shop, model):
    shop = open_shop(agent=f"{model}-greedy", floor=0, seed=0)
    for _ in range(4):
        play(shop, 1, lambda *_: 1)
    assert [item["impressions"] for item in shop.stats()] == [1] * 4

    chances = []
    for unit in (1, 100):
        shop = open_shop(folder=str(unit), agent=f"{model}-squarecb", seed=0)
        for number, item in enumerate(["hat", "cap", "boot", "sock"] * 10):
            page = shop.rank(candidates=[item])
            shop.reward(page.id, item, unit * (item == "boot" or number % 7 == 0))
        shop.learn()
        chances.append([shop.rank().propensities[0] for _ in range(20)])
    assert chances[0] == pytest.approx(chances[1], rel=1e-3)


@pytest.mark.filterwarnings("ignore:.*holds numbers")
@pytest.mark.parametrize("first", [0, 50])
def test_a_little_text_in_a_field_of_numbers_counts_as_missing(open_shop, first):
    shop = open_shop(agent="lin-ucb", seed=0)
    for number in range(60):
        shop.rank({"age": "unknown" if number == first else 20 + number % 9})
        shop.learn()
    assert shop.overview()["visitor_features"] == ["age"]
    assert totals(shop, "impressions") == [60]


def test_a_later_catalogue_is_read_as_the_first_was(open_shop):
    table = pa.table({"id": ["a", "b"], "zip": ["01067", "10115"], "stock": [3, 9]})
    open_shop(table, agent="beta-ts", drop="stock", categorical="zip").close()
    with pytest.warns(UserWarning, match=r"left out \['stock'\]"):
        shop = open_shop(table, agent="beta-ts")
    fields = [item["fields"] for item in shop.overview()["items"]]
    assert fields == [{"zip": "01067"}, {"zip": "10115"}]


def test_it_reopens_from_a_snapshot_after_an_item_was_added(open_shop):
    shop = open_shop()
    shop.add("coat", price=35)
    play(shop, 20, lambda *_: 0.3)
    shop._replica.save(keep_steps=0)
    assert open_shop(None).stats() == shop.stats()
