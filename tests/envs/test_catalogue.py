"""Reading a catalogue, and building one from arrays."""

import re

import numpy as np
import pyarrow as pa
import pytest
from gymnasium.spaces import Discrete
from pyarrow import parquet

from agents.inputs.layout import Layout
from bandit_envs import Catalogue, ItemSpace, read_catalogue
from bandit_envs.readers import pictures

pytestmark = pytest.mark.filterwarnings("error")

ITEMS = """id,picture,price,colour
007,hats/1.png,10,red
7,./hats/1.png,30,Red
7.0,shoes\\2.png,,blue
"""
PIXELS = np.zeros((2, 3, 4, 4), np.uint8)


@pytest.fixture
def read(class_folders):
    def read_text(text, **options):
        (class_folders / "items.csv").write_text(text)
        return read_catalogue(class_folders / "items.csv", size=4, **options)

    return read_text


def test_a_table_gives_ids_features_and_each_picture_once(read, class_folders):
    catalogue = read(ITEMS)
    assert (len(catalogue), catalogue.ids) == (3, ("007", "7", "7.0"))
    assert catalogue.feature_names == ("price", "price is missing", "colour=red", "colour=blue")
    assert catalogue.features.tolist() == [[-1, 0, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]]
    assert (catalogue.features.dtype, catalogue.pictures.dtype) == (np.float32, np.uint8)
    assert catalogue.pictures[:, :, 0, 0].tolist() == [[100, 1, 0], [150, 2, 0]]
    assert catalogue.picture_of.tolist() == [0, 0, 1]
    assert catalogue.paths == (class_folders / "hats/1.png", class_folders / "shoes/2.png")


def test_columns_can_be_dropped_or_read_as_codes(read):
    catalogue = read(ITEMS, drop=["picture", "colour"], categorical="price")
    assert catalogue.feature_names == ("price=10", "price=30", "price=")
    assert (catalogue.pictures, catalogue.picture_of, catalogue.paths) == (None, None, None)


@pytest.mark.parametrize("ids", [("hat",), ("red hat", "blue hat", "sku:1"), ("1", "02", "NA")])
def test_ids_alone_are_a_catalogue(read, ids):
    catalogue = read("\n".join(["id", *ids]))
    assert (catalogue.ids, catalogue.features.shape) == (ids, (len(ids), 0))


def test_a_folders_ids_are_relative_paths(class_folders):
    catalogue = read_catalogue(class_folders, size=4)
    assert catalogue.ids[4:6] == ("bags/4.png", "coats/0.png")
    assert catalogue.features.shape == (20, 0)
    assert catalogue.pictures_at([5, 4])[:, :, 0, 0].tolist() == [[50, 0, 0], [0, 4, 0]]


def test_parquet_and_tables_in_memory_read_alike(class_folders, monkeypatch):
    table = pa.table({"id": [7, 8], "picture": ["hats/0.png"] * 2, "new": [True, False]})
    parquet.write_table(table, class_folders / "items.parquet")
    catalogue = read_catalogue(class_folders / "items.parquet", size=4)
    assert (catalogue.ids, catalogue.feature_names) == (("7", "8"), ("new=true", "new=false"))
    monkeypatch.chdir(class_folders)
    assert read_catalogue(table, size=4) == catalogue
    assert read_catalogue(table, size=5) != catalogue


def test_many_pictures_are_mapped_from_disk(class_folders, monkeypatch):
    monkeypatch.setattr(pictures, "MEMORY", 100)
    assert isinstance(read_catalogue(class_folders, size=4).pictures, np.memmap)


def test_titles_take_no_memory_and_are_named():
    ids = [f"item {i}" for i in range(100_000)]
    table = pa.table({"id": ids, "title": ids, "shop": ["ours"] * len(ids)})
    with pytest.warns(UserWarning, match="left out 'title', 'shop'"):
        assert read_catalogue(table).features.shape == (100_000, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,price\na,1\nb,2\na,3", "data row 3, column 'id': 'a' is also the id of data row 1"),
        ("id,price\na,1\n ,2", "data row 2, column 'id': an empty cell where an id is needed"),
        ("name,price\na,1", "has no column 'id'"),
        ("id,price\n", "has no data rows"),
        ("id,picture\na,hats/0.png\nb,", "data row 2, column 'picture': an empty cell"),
        ("id,picture\na,hats/0.png\nb,hats/9.png", "data row 2, .*'hats/9.png' is no file in"),
        ("id,picture\na,hats/0.png\nb,hats/0.png\nc,items.csv", "data row 3, .* it is damaged"),
    ],
)
def test_errors_name_the_row(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("source", "message"),
    [(pa.table({"id": pa.array([], pa.string())}), "no data rows"), (7, "cannot read the int")],
)
def test_what_is_no_table_of_items_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        read_catalogue(source)


def test_arrays_are_used_as_given_and_stay_the_callers_to_change():
    catalogue = Catalogue(np.array(["a", "b"]), [[1], [20]], PIXELS)
    assert [type(name) for name in catalogue.ids] == [str, str]
    assert (catalogue.features.tolist(), catalogue.picture_of.tolist()) == ([[1], [20]], [0, 1])
    assert (PIXELS.flags.writeable, catalogue.pictures.flags.writeable) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ids": []}, "at least one item"),
        ({"ids": "ab"}, "not the one string"),
        ({"ids": ["a", 7]}, r"ids\[1\] must be a string"),
        ({"ids": ["a", "a"]}, r"ids\[1\] repeats ids\[0\]"),
        ({"features": [1, 2]}, r"shape \(2, F\)"),
        ({"features": [[1], [np.nan]]}, "item 'b', must be finite"),
        ({"pictures": PIXELS / 255}, "must be uint8"),
        ({"pictures": PIXELS[:1]}, "need picture_of"),
        ({"pictures": PIXELS, "picture_of": [0, 2]}, r"picture_of\[1\] must be from 0 to 1"),
        ({"pictures": PIXELS, "picture_of": [0.0, 1.0]}, "2 whole numbers"),
        ({"picture_of": [0, 1]}, "need pictures"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Catalogue(**{"ids": ["a", "b"]} | arguments)


@pytest.mark.parametrize(
    ("ids", "features", "cause"),
    [
        ("ba", [[2], [1]], "the same items in another order"),
        ("ac", [[1], [2]], r"only one of the two has \['b', 'c'\]"),
        ("ab", [[1], [3]], "the same items other features"),
    ],
)
def test_a_layout_says_how_another_catalogue_differs(ids, features, cause):
    learnt, other = (
        Layout.of(ItemSpace(Catalogue(list(names), values)), Discrete(2), None)
        for names, values in (("ab", [[1], [2]]), (ids, features))
    )
    assert re.search(cause, learnt.difference(other))
