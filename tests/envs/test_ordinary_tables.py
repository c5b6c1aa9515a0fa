"""Tables as other programs hand them over."""

import uuid
from datetime import datetime

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from bandit_envs.readers.tables import numbers, read_table, reading
from bandit_envs.readers.tables.layout import find_layout
from bandit_envs.readers.tables.meaning import carried_by

PETS = {"weight": [21, 4, None, 3], "tame": [True, False, True, True], "pet": list("dcdc")}


@pytest.fixture
def read(tmp_path):
    def from_text(text, **options):
        (path := tmp_path / "table.txt").write_text(text)
        return read_table(path, **options)

    return from_text


def examples(path, **options):
    found = gym.make("TableBandit-v0", path=path, label="pet", **options).unwrapped.examples
    return found.inputs.tolist(), found.labels.tolist()


@pytest.mark.parametrize("separator", ["::", " :: ", "||", "  "])
def test_a_doubled_separator_is_one(read, separator):
    table = read("7_F_25_3\n8_M_31_4\n9_F_18_5\n".replace("_", separator))
    assert (len(table.columns), table.numbers(table.find(2)).tolist()) == (4, [25, 31, 18])


@pytest.mark.parametrize(
    ("text", "second"),
    [
        ("1::Alien: Two::x\n2::Heat, The::x\n3::Up::x\n", ["Alien: Two", "Heat, The", "Up"]),
        ("1::2,5::3\n2::0,5::4\n", ["2,5", "0,5"]),
        ('1::"a::b"::x\n2::c::x\n', ["a::b", "c"]),
        ("1,std::list,3\n2,std::map,4\n", ["std::list", "std::map"]),
        ("1|a||3\n2|b||4\n", ["a", "b"]),
    ],
)
def test_separators_inside_cells_stay_there(read, text, second):
    assert read(text, header=False).columns["#1"].to_pylist() == second


@pytest.mark.parametrize("separator", ["\t", "|", ";"])
def test_a_dot_before_three_digits_beside_whole_numbers_is_ambiguous(read, separator):
    text = "price_size\n950_1\n1.200_2\n".replace("_", separator)
    with pytest.raises(ValueError, match=r"row 2, column 'price': '1\.200' could be thousands"):
        read(text).numbers("price")
    assert read(text, decimal=",").numbers("price").tolist() == [950, 1200]
    assert read(text, decimal=".").numbers("price").tolist() == [950, 1.2]


@pytest.mark.parametrize(
    ("rows", "prices"),
    [
        ("950.000\t1\n1.200\t2\n\t3", [950, 1.2, np.nan]),
        ("950\t1\n1.200\t2\n0.125\t3", [950, 1.2, 0.125]),
        ("950\t1.5\n1.200\t2", [950, 1.2]),
        ("950\t1,5\n1.200\t2", [950, 1200]),
    ],
)
def test_the_rest_of_the_table_can_settle_it(read, rows, prices):
    table = read(f"price\tsize\n{rows}\n")
    np.testing.assert_array_equal(table.numbers("price"), prices)
    assert table.take(slice(1, 2)).numbers("price").tolist() == prices[1:2]


def test_the_decimal_mark_is_looked_for_once_in_each_column(read, monkeypatch):
    table, calls, fitting = read(("1.250\t" * 29 + "2.5\n") * 3), [], numbers.fitting_marks
    monkeypatch.setattr(numbers, "fitting_marks", lambda cells: calls.append(0) or fitting(cells))
    assert [table.numbers(name)[0] for name in table.columns] == [1.25] * 29 + [2.5]
    assert len(calls) <= 2 * 30


@pytest.mark.parametrize("place", [0, 1, 300])
def test_a_row_past_the_limit_is_named(read, monkeypatch, place):
    monkeypatch.setattr(reading, "MAX_ROW_BYTES", 4096)
    rows = ["1,2"] * 300
    rows.insert(place, "3," + "4" * 10_000)
    with pytest.raises(ValueError, match=r"table\.txt: a row is over the limit"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    ("cell", "width"),
    [('"' + "a, b" * 40_000 + '"', 2), ("0.123456", 20_000)],
    ids=["cell", "wide"],
)
def test_a_long_row_within_the_limit_is_read(cell, width):
    layout = find_layout([",".join([cell] * width)] * 3)
    assert (layout.separator, layout.width) == (",", width)


def test_uuids_and_bytes_in_parquet_are_text(tmp_path):
    ids = [uuid.UUID(int=255 << 120 | number) for number in range(4)]
    raw = pa.array([each.bytes for each in ids], pa.binary(16))
    columns = PETS | {"key": raw.cast(pa.uuid()), "raw": raw}
    parquet.write_table(pa.table(columns), path := tmp_path / "pets.parquet")
    table = read_table(path)
    assert table.ids("key")[0] == list(map(str, ids))
    assert table.ids("raw")[0] == [each.hex for each in ids]
    assert examples(path, drop=["key", "raw"]) == examples(PETS)


def test_a_struct_is_no_category():
    homes = PETS | {"home": [{"town": "Rome"}] * 4}
    with pytest.raises(ValueError, match="'home' holds struct<town: string>, which is no category"):
        examples(homes, categorical="home")
    assert examples(homes, drop="home") == examples(PETS)


def test_a_frame_reads_as_its_file_does_and_afresh_each_time(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(PETS, index=[9, 7, 8, 5])
    frame.to_csv(path := tmp_path / "pets.csv", index=False)
    for variant in (frame, frame.convert_dtypes(), frame.astype({"pet": "category"})):
        assert examples(variant) == examples(variant, like=frame) == examples(path)
    frame["pet"] = list("ccdd")
    assert examples(frame)[1] == [0, 0, 1, 1]


def test_arrays_may_be_a_frame_of_dummies_or_of_nullable_columns():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"age": [3, 5], "coat": ["long", "short"]}).convert_dtypes()
    env = gym.make("ArrayBandit-v0", x=pd.get_dummies(frame), y=frame["coat"]).unwrapped
    assert (env.examples.inputs.tolist(), env.classes) == (
        [[3, 1, 0], [5, 0, 1]],
        ["long", "short"],
    )
    frame.loc[1, "age"] = None
    with pytest.raises(ValueError, match=r"x\[1\] holds a NaN, a gap"):
        gym.make("ArrayBandit-v0", x=pd.get_dummies(frame), y=frame["coat"])


@pytest.mark.parametrize(("robust", "spread"), [(True, 0.9), (False, 0)])
def test_a_freak_number_does_not_squash_its_column(robust, spread):
    ages = {"age": [*range(20, 70)] * 20 + [999_999], "pet": ["cat", "dog"] * 500 + ["cat"]}
    inputs = np.array(examples(ages, robust=robust)[0])
    assert (inputs[:-1].std(), inputs[-1, 0]) == pytest.approx((spread, 5), abs=0.05)


@pytest.mark.parametrize("separator", ["\t\t", "|||", ":::", "::::", "   "])
def test_a_run_of_any_length_is_one_separator(read, separator):
    table = read("7_F_25_3\n8_M_31_4\n9_F_18_5\n".replace("_", separator))
    assert table.columns[table.find(1)].to_pylist() == ["F", "M", "F"]


@pytest.mark.parametrize(
    ("text", "last_but_one"),
    [
        ("1,5|aa|0\n2,5|bb|1\n", ["aa", "bb"]),
        ("p c y\n1,5 aa 0\n2,5 aa 1\n", ["aa", "aa"]),
        ("1,a|b\n2,c|d\n", ["1", "2"]),
        ("1;;3\n2;;4\n", [None, None]),
        ("a,b,c,d,e\n1,,2,,3\n4,,5,,6\n", [None, None]),
        ("5.1 3.5  cat\n4.9 3.0  cat\n", ["3.5", "3.0"]),
    ],
)
def test_cells_are_parted_where_the_writer_parted_them(read, text, last_but_one):
    table = read(text, header=text[0].isalpha())
    assert table.columns[table.find(-2)].to_pylist() == last_but_one


@pytest.mark.parametrize("text", ["7;;F;;25\n8;;M;;31\n", "0,1|2,1\n1,3|4,0\n"])
def test_a_separator_that_could_be_either_must_be_stated(read, text):
    with pytest.raises(ValueError, match=r"table\.txt: either .* could part its cells; set sep"):
        read(text)


def test_a_damaged_gzip_file_is_named(tmp_path):
    (path := tmp_path / "bad.csv.gz").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"bad\.csv\.gz"):
        read_table(path)


@pytest.fixture
def pets(tmp_path):
    def from_text(text, **options):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.txt").write_text(text)
        return gym.make("TableBandit-v0", path=path, label="pet", **options).unwrapped

    return from_text


def test_only_measurements_show_the_decimal_mark(pets):
    for other, options in (("section", {"drop": "section"}), ("id", {}), ("part_id", {})):
        with pytest.raises(ValueError, match="could be thousands or decimals"):
            pets(f"price\t{other}\tpet\n950\t1.2\tcat\n1.200\t2.1\tdog\n", **options)
    env = pets("price\ttags\tpet\n2.800\t1,2\tcat\n1.200\t2,3\tdog\n", categorical="tags")
    assert carried_by(env.observation_space).features[0].mean == 2
    with pytest.raises(ValueError, match="could be thousands or decimals"):
        read_table({"price": ["950", "1.200"]}).numbers("price")


def test_an_encoding_carries_its_decimal_mark(pets):
    like = pets("price\tsize\tpet\n1.000\t0,5\tcat\n3.000\t1,5\tdog\n").observation_space
    later = "price\tsize\tpet\n1.000\t1\tcat\n4.000\t1\tdog\n"
    assert pets(later, like=like).examples.inputs[:, 0].tolist() == [-1, 2]
    with pytest.raises(ValueError, match="could be thousands or decimals"):
        pets(later.replace("\t", ","), like=like)
    with pytest.raises(ValueError, match="drop names 'size', but the agent learnt it"):
        pets(later, like=like, drop="size")


@pytest.mark.parametrize(
    ("learnt", "later"),
    [
        (["yes", "no"], [True, False]),
        ([True, False], [1, 0]),
        (["01067", "04109"], [1067, 4109]),
        (["2024-01-10", "2024-01-20"], [datetime(2024, 1, 10), datetime(2024, 1, 20)]),
    ],
)
def test_categories_in_another_spelling_are_the_same(learnt, later):
    training, test = ({"x": x, "pet": ["cat", "dog"]} for x in (learnt, later))
    assert examples(test, like=training, categorical="x")[0] == [[1, 0], [0, 1]]


def test_truth_values_are_numbers_where_numbers_were_learnt():
    training, test = ({"x": x, "pet": x} for x in ([1, 0], [True, False]))
    assert examples(test, like=training) == ([[1], [-1]], [1, 0])


def test_a_column_with_no_known_category_is_named():
    training, test = ({"x": list(x), "pet": ["cat", "dog"]} for x in ("mf", "MF"))
    with pytest.warns(UserWarning, match="the column 'x' tells the agent nothing"):
        examples(test, like=training)
