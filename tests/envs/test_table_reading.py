"""Reading tables as people really save them."""

import gzip

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from bandit_envs.readers.tables import encode, fit_features, read_table, reading

CLEAN = "price,town,sold\n1.5,Rome,yes\n-2.25,New York,no\n1300.5,Rome,no\n"
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("-2.25", '"-2,25"')
    .replace("1300.5", '"1.300,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("yes\n", "yes\n\n  \n,,\n") + "\n\n",
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "thousands": CLEAN.replace("1300.5", '"1,300.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "letter case": CLEAN.replace("1.5,Rome", "1.5,ROME"),
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(tmp_path / "table.csv", **options)

    return read_text


def assert_clean(table):
    assert list(table.columns) == ["price", "town", "sold"]
    assert table.numbers("price").tolist() == [1.5, -2.25, 1300.5]
    towns, codes = table.codes("town", fold=True)
    assert (towns, codes.tolist()) == (["rome", "new york"], [0, 1, 0])


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert_clean(read(SAVED_AS[form]))


def test_parquet_and_gzip(tmp_path):
    towns = pa.array(["Rome", "New York", "Rome"]).dictionary_encode()
    columns = {"price": [1.5, -2.25, 1300.5], "town": towns, "sold": [True, False, False]}
    parquet.write_table(pa.table(columns), tmp_path / "a.PARQUET")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert_clean(read_table(tmp_path / "a.PARQUET"))
    assert_clean(read_table(tmp_path / "a.csv.gz"))


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("p,x,s\ne,x,y\ne,b,s\n", ["#0", "#1", "#2"], 3),
        ("50 21 2\n55 0 4\n", ["#0", "#1", "#2"], 2),
        ("|1x3 Cross validator\n25, Private, <=50K.\n38, ?, <=50K.\n\n", ["#0", "#1", "#2"], 2),
        ("1,5;2,5;a\n3,5;4,5;a\n", ["#0", "#1", "#2"], 2),
        ("?,a\n1,a\n2,b\n", ["#0", "#1"], 3),
        ("cap,class\nx,p\nx,e\n", ["cap", "class"], 2),
        ("0,1\n0.5,1\n0.7,0\n", ["0", "1"], 2),
        (",x\n0,5\n1,6\n", ["#0", "x"], 2),
    ],
)
def test_a_header_is_told_from_data(read, text, names, rows):
    table = read(text)
    assert (list(table.columns), len(table)) == (names, rows)


def test_an_unclear_header_must_be_stated(read):
    text = "2019,2020,class\n1,2,a\n3,4,a\n"
    with pytest.raises(ValueError, match="could be names or data; set header"):
        read(text)
    assert [len(read(text, header=header)) for header in (True, False)] == [2, 3]


def test_thousands_are_not_guessed(read):
    text = "a;b\n1.234;x\n987;y\n"
    with pytest.raises(ValueError, match=r"row 1, column 'a': '1\.234' could be thousands"):
        read(text).numbers("a")
    assert read(text, decimal=",").numbers("a").tolist() == [1234, 987]
    assert read(text, decimal=".").numbers("a").tolist() == [1.234, 987]
    assert read("a;b\n1.234;0,5\n987;1\n").numbers("a").tolist() == [1234, 987]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Empty"),
        ("a,b\n", "no data rows"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Expected 3 columns, got 2: 4,5"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        ('a,b\n1,x\n2,"y\n3,z\n', "never closed"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "is a total"),
        ("Group,,Other\na,b,c\n1,2,3\n4,5,6\n", "no name for column 2"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("Rome", "Köln").encode("cp1252"), "not UTF-8"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(read, text, cause):
    with pytest.raises(ValueError, match=rf"table\.csv.*{cause}"):
        read(text, header=True)


def test_a_damaged_parquet_file_is_named(tmp_path):
    (tmp_path / "a.parquet").write_text(CLEAN)
    with pytest.raises(ValueError, match=r"a\.parquet: .*Parquet"):
        read_table(tmp_path / "a.parquet")


def test_a_few_short_numbers_under_a_long_header_stay_numbers(read):
    """pyarrow before 24 corrupts `if_else` on sliced strings, which made these categories."""
    table = read("price,town\n1,Rome\n2,Oslo\n3,Rome\n")
    assert table.is_numeric("price")
    assert table.numbers("price").tolist() == [1, 2, 3]


def test_a_file_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="over the limit"):
        read(CLEAN)


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "inf", "3 kg", "$3", "(3)"])
def test_a_stray_cell_does_not_turn_numbers_into_categories(read, cell):
    table = read(f"a,b\n1,x\n2,x\n{cell},y\n")
    with pytest.raises(ValueError, match="data row 3, column 'a'"):
        fit_features(table, ["a"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5))
def test_plain_numbers_and_decimal_commas_parse_as_python_does(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("numbers") / "a.csv"
    for separator, mark in (",.", ";.", ";,"):
        rows = [f"{value!r}{separator}0.5".replace(".", mark) for value in values]
        path.write_text("\n".join([f"a{separator}b", *rows]))
        assert read_table(path).numbers("a").tolist() == values


def test_features_are_standardised_one_hot_and_flagged(read):
    table = read("size,colour,same\n1,red,7\n3,,7\nNA,red,7\n")
    encoded = encode(table, fit_features(table, table.columns))
    assert encoded.dtype == np.float32
    assert encoded.tolist() == [[-1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0]]


def test_features_apply_to_new_rows(read):
    features = fit_features(read("size,colour\n1,red\n3,blue\n"), ["size", "colour"])
    later = read("Colour,Size\nBlue,4\ngreen,1000\nred,\n")
    assert encode(later, features).tolist() == [[2, 0, 1], [5, 0, 0], [0, 1, 0]]


def test_categories_are_capped_and_unique_names_left_out(read):
    rows = [f"town{i % 100 if i < 300 else 99},name{i}" for i in range(310)]
    table = read("\n".join(["town,name", *rows]))
    encoded = encode(table, fit_features(table, table.columns))
    assert encoded.sum(axis=0).tolist() == [13] + [3] * 63 + [3 * 36]
