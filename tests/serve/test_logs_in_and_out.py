import csv
import json

import numpy as np
import pyarrow as pa
import pytest

import bandit_lab.evaluate
import bandit_lab.train
from bandit_lab import logs
from bandit_serve import NotFound, Recommender

ODD = ["=1+1", "a|b", 'say "hi", <b>', "-7"]


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_an_export_reads_back_as_it_was_served(open_shop, database, tmp_path, suffix):
    shop, served = open_shop(pa.table({"id": ODD}), database=database), []
    for number in range(12):
        if number == 4:
            shop.retire(ODD[0])
        if number == 8:
            shop.add("new")
        live = {*ODD[number >= 4 :], *["new"] * (number >= 8)}
        candidates = ODD[:3] if number % 2 else None
        page = shop.rank({"town": "@home", "age": number}, candidates, slots=2)
        shop.reward(page.id, page.items[1], -2.5)
        offered = live & set(candidates or live)
        served += zip(page.items, page.propensities, [0, -2.5], [offered] * 2, strict=True)
    path = tmp_path / f"log{suffix}"
    assert shop.export(path) == 24

    log = logs.read_log(path)
    ids, menus = np.array(log.offers.ids), log.offers.menus[log.offers.menu]
    offered = [set(ids[menu[menu >= 0]]) for menu in menus]
    assert (
        list(zip(ids[log.offers.shown], log.propensities, log.rewards, offered, strict=True))
        == served
    )
    assert log.context.columns["context_town"].to_pylist() == ["@home"] * 24
    assert log.slots.tolist() == [0, 1] * 12
    if suffix == ".csv":
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_an_export_with_pictures_feeds_the_commands(open_shop, photos, tmp_path, capsys):
    shop = open_shop(photos, agent="random")
    for number in range(600):
        page = shop.rank({"mobile": number % 2 == 0})
        shop.reward(page.id, page.items[0], page.items == ["red.png"])
    shop.export(log := tmp_path / "log.parquet")
    out = str(tmp_path / "agents")
    bandit_lab.train.main(["--warm-start", str(log), "--agent", "lin-ucb", "--out", out])
    capsys.readouterr()
    bandit_lab.evaluate.main([out, "--log", str(log), "--json"])
    [result] = json.loads(capsys.readouterr().out)
    assert result["estimates"]["dr"]["lift"] == pytest.approx(0.8, abs=0.08)


@pytest.mark.filterwarnings("ignore:.*skipped")
def test_it_starts_from_a_log_and_learns_no_row_twice(open_shop, tmp_path):
    rng = np.random.default_rng(0)
    items, towns = rng.choice(["hat", "cap"], 400), rng.choice(["Rome", "Oslo"], 400)
    clicks = (rng.random(400) < 0.5) & ((items == "hat") == (towns == "Rome"))
    log = logs.read_log(
        pa.table({"action": items, "context_town": towns, "reward": clicks}), time=None
    )
    shop = open_shop(log=log)
    for town, item in (("Rome", "hat"), ("Oslo", "cap")):
        pages = [shop.rank({"town": town}, ["hat", "cap"]) for _ in range(20)]
        assert sum(page.items == [item] for page in pages) > 15
    shop.learn()
    shop.export(tmp_path / "own.parquet")
    assert shop.warm_start(tmp_path / "own.parquet") == (0, 40)
    assert sum(item["impressions"] for item in open_shop(log=log).stats()) == 440

    heir = open_shop(None, "heir", log=tmp_path / "own.parquet", hidden=4)
    assert [sum(item["impressions"] for item in heir.stats()), len(heir.stats())] == [40, 4]
    with pytest.raises(NotFound, match=r"lacks: \['coat'\]"):
        shop.warm_start(logs.read_log(pa.table({"action": ["coat"], "reward": [1]}), time=None))


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_an_export_keeps_codes_apart_from_numbers(open_shop, tmp_path, suffix):
    items = pa.table({"id": ["a", "b", "c"], "brand": [1, 2, 2], "price": [5, 6, 7]})
    shop = open_shop(items, agent="lin-ucb", categorical="brand", seed=0)
    shop.add("d", brand="own", price="8")
    for number in range(40):
        age = "unknown" if number == 3 else 20 + number
        shop.rank({"zip": "SW1" if number == 39 else ["01067", "10115"][number % 2], "age": age})
    shop.learn()
    shop.export(path := tmp_path / f"log{suffix}")

    log = logs.read_log(path)
    encoding = logs.warm_start("lin-ucb", log).encoding
    assert {f.column: f.categories for f in [*encoding.context, *encoding.arms]} == {
        "context_age": None,
        "context_zip": ["01067", "10115", "sw1"],
        "brand": ["1", "2", "own"],
        "price": None,
    }
    assert "categorical" not in log.unused
    following = open_shop(None, "next", log=path, agent="lin-ucb")
    assert following.overview()["visitor_features"] == ["age", "zip=01067", "zip=10115"]


def test_a_later_catalogue_is_read_with_the_first_ones_decimal_mark(tmp_path):
    (items := tmp_path / "items.tsv").write_text("id\tprice\na\t950,5\nb\t1.200\n")
    Recommender(tmp_path / "shop", catalogue=items, agent="lin-ucb").close()
    items.write_text("id\tprice\na\t2.400\nb\t1.200\n")
    with Recommender(tmp_path / "shop", catalogue=items, wait=0) as shop:
        shop.rank()
        shop.learn()
        shop.export(tmp_path / "log.csv")
    assert logs.read_arms(tmp_path / "log.arms.csv").features.numbers("price").tolist() == [
        2400,
        1200,
    ]
