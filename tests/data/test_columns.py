"""Which rows and columns of a table become X and y."""

import numpy as np
import pytest

from gdlab.errors import InputError

SHOP = "x,kind,y\n1,b,3\n2,a,5\n4,,6\n3,b,9\n5,a,2\n"


def test_text_is_one_hot_with_missing_as_a_level(load):
    data = load(SHOP)
    assert data.features == ("x", "kind_b", "kind_(missing)")
    assert data.X.tolist() == [[1, 1, 0], [2, 0, 0], [4, 0, 1], [3, 1, 0], [5, 0, 0]]
    assert load(SHOP, intercept=False).features == ("x", "kind_a", "kind_b", "kind_(missing)")


def test_degree_adds_powers_of_numbers_only(load):
    data = load(SHOP, degree=3)
    assert data.features == ("x", "x^2", "x^3", "kind_b", "kind_(missing)")
    assert data.X[2].tolist() == [4, 16, 64, 0, 1]


def test_useless_columns_are_left_out_and_named(load):
    data = load(
        ",No,UserId,name,sold,c,blank,x,y\n"
        "0,1,907,Ann,31.01.2024,5,,1,3\n1,2,113,Bob,01.02.2024,5,,2,5\n2,3,512,Cy,01.02.2024,5,,3,7\n"
    )
    assert data.features == ("x",)
    assert data.notes == (
        "Left out 'c1', 'No', 'UserId': row numbers or ids.",
        "Left out 'name': text that names rows, not groups.",
        "Left out 'sold': dates or times.",
        "Left out 'c': constant.",
        "Left out 'blank': no values.",
    )


def test_columns_that_only_look_useless_stay(load):
    assert load("NO,y\n31,1\n12,2\n17,4\n").features == ("NO",)
    assert load("one,x,y\n1,1,3\n1,2,5\n", intercept=False).features == ("one", "x")
    assert load("id,name,y\n1,a,3\n2,b,5\n", features=["name", "id"]).features == ("name_b", "id")


def test_names_match_in_any_case_and_as_numbers(load):
    data = load("Floor  Area,NO2(ppm),2020,junk\n1,2,3,x1\n2,5,4,7\n", target=2020, exclude="JUNK")
    assert (data.target, data.features) == ("2020", ("Floor Area", "NO2(ppm)"))
    assert load("a,A,y\n1,2,3\n2,5,4\n", target="A").y.tolist() == [2, 5]


def test_repeated_names_are_told_apart(load):
    data = load("x,x,k_b,k,y\n1,2,3,a,4\n2,1,5,b,6\n4,4,4,a,1\n")
    assert data.features == ("x", "x_2", "k_b", "k_b_2")
    assert "'x_2'" in data.notes[0]


def test_spellings_of_one_level_are_joined_unless_declared(load):
    text = "k,y\nnorth,1\nNorth,2\nnorth,3\nsouth,4\nsouth,5\n"
    assert load(text).X[:, 0].tolist() == [0, 0, 0, 1, 1]
    assert "'North' as 'north'" in load(text).notes[0]
    assert load(text, categorical="k").features == ("k_north", "k_south")


def test_numbers_can_be_declared_categorical(load):
    assert load("k,y\n10,1\n9,2\n9.0,3\n,4\n", categorical="k").features == ("k_10", "k_(missing)")
    assert load("k,y\n1,1\n2,2\n3+,3\n", categorical="k").features == ("k_2", "k_3+")


def test_a_shared_unit_is_taken_off(load):
    data = load("share,mass,y\n12%,1.5 kg,1\n7.5%,2 kg,2\n")
    assert data.X.tolist() == [[12, 1.5], [7.5, 2]]


GAPS = "x,z,y\n1,1,1\n,2,2\n3,?,3\n4,-999,4\n5,5,NA\n6,6,6\n7,7,7\n8,8,8\n9,9,9\n10,lost,10\n"


def test_missing_numbers_are_dropped_or_filled(load):
    dropped = load(GAPS, na_values=[-999, "lost"])
    assert dropped.y.tolist() == [1, 6, 7, 8, 9]
    assert dropped.notes == ("Dropped 5 of 10 rows for a missing number in 'z' (3), 'y' (1), 'x' (1).",)
    filled = load(GAPS, na_values=[-999, "lost"], missing="median")
    assert filled.X[:4].tolist() == [[1, 1], [6.5, 2], [3, 6.5], [4, 6.5]]
    assert len(filled.y) == 9
    assert len(load(GAPS, features="x").y) == 8


def test_a_column_that_varies_only_in_dropped_rows_is_constant(load):
    assert load("x,k,c,y\n1,a,0,1\n2,a,0,2\n,b,1,3\n").features == ("x",)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SHOP, {"target": "kind"}, "objective=logistic can fit. Set dataset.target to one of 'x', 'y'"),
        (SHOP, {"target": "cost"}, "no column 'cost'. Set dataset.target to one of 'x', 'y'"),
        (SHOP, {"features": "z"}, "dataset.features: there is no column 'z'"),
        (SHOP, {"features": ["x", "y"]}, "'y' is the target"),
        (SHOP, {"exclude": ["x", "kind"]}, "No feature is left"),
        (SHOP, {"validation": 0.99}, "0 rows to train on"),
        (SHOP, {"degree": 500}, "'x' to the power 442 is too large"),
        (SHOP, {"degree": 10**9}, "1,000,000,002 columns .* dataset.degree"),
        ("d,y\n2024-01-01,1\n2024-01-02,2\n", {"features": "d"}, "'d' holds dates"),
        ("x,z,y\n1,,1\n2,,2\n3,,4\n4,1,4\n5,2,5\n", {}, r"3 of 5 rows .* 'z' \(3\)"),
        ("x,y\n" + "lost,1\n" * 9 + "1,2\n2,3\n", {}, "Row 2, column 'x': 'lost'"),
    ],
)
def test_refusals(load, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)


def test_too_many_levels_are_refused_with_the_column(load):
    with pytest.raises(InputError, match=r"20,004 rows × 10,001 columns .* 'k' has 10,002 levels"):
        load("k,y\n" + "".join(f"k{i // 2},{i}\n" for i in range(20_004)), sparse=False)


def test_the_split_is_a_partition_drawn_by_the_seed(load):
    text = "x,y\n" + "".join(f"{i},{-i}\n" for i in range(40_000))
    data = load(text, validation=0.25)
    assert len(data.y_val) == 10_000
    assert np.array_equal(np.sort(np.vstack([data.X, data.X_val])[:, 0]), np.arange(40_000))
    assert np.array_equal(data.X[:, 0], -data.y) and np.array_equal(data.X_val[:, 0], -data.y_val)
    assert data.digest == load(text, validation=0.25).digest != load(text, validation=0.25, seed=1).digest


def test_nothing_is_learnt_from_held_out_rows(load):
    def table(changed):
        rows = (f"1e6,new,1,{i}" if i in changed else f"{i or ''},{'ab'[i % 2]},0,{i}" for i in range(20))
        return "x,k,c,y\n" + "\n".join(rows)

    before = load(table([]), validation=0.3, missing="median")
    after = load(table(before.y_val), validation=0.3, missing="median")
    assert after.encoding == before.encoding
    assert np.array_equal(after.X, before.X)
    assert after.X_val.tolist() == [[1e6, 0]] * 6
    assert "6 held-out rows" in after.notes[-1]
