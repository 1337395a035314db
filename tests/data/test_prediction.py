import json

import numpy as np
import pytest

from gdlab.data import DatasetConfig, Encoding, encode_file
from gdlab.errors import InputError

HOUSES = "size,rooms,region,price\n10,1,north,1\n20,2,south,2\n,3,north,4\n60,2,east,3\n5,1,east,2\n"


@pytest.fixture
def encoding(load):
    return load(HOUSES, degree=2, categorical="rooms").encoding


def test_the_recorded_form(load):
    encoding = load("a,b,k,y\n1,2 kg,u,1\n3,4 kg,v,2\n5,9 kg,u,2\n").encoding
    columns = ["a", {"name": "b", "unit": "kg"}, {"name": "k", "levels": ["u", "v"]}]
    assert encoding.to_json() == {"columns": columns, "degree": 1, "drop_first": True}
    assert encoding.columns == ("a", "b", "k")


@pytest.mark.parametrize("intercept", [True, False])
def test_a_recorded_encoding_rebuilds_the_training_matrix(load, write, intercept):
    data = load(HOUSES, degree=2, missing="median", intercept=intercept)
    recorded = Encoding.from_json(json.loads(json.dumps(data.encoding.to_json())))
    assert recorded == data.encoding
    assert np.array_equal(encode_file(recorded, write(HOUSES), None), data.X)


def test_typed_values(encoding):
    row = encoding.encode_values({"REGION": " South", "size": "1,650", "rooms": "2.0"})
    assert row.tolist() == [[1650, 1650**2, 1, 0, 1]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"region": "west"}, "column 'region': the run never saw 'west'. It knows 'east', 'north', 'south'"),
        ({"region": ""}, "never saw a missing value"),
        ({"size": "big"}, "column 'size': 'big' is not a number"),
        ({"size": "5k"}, "'size' is given in 'k'"),
        ({"size": ""}, "'size' needs a number"),
        ({"size": None}, "no column 'size'"),
        ({"sise": "1"}, "Did you mean 'size'"),
    ],
)
def test_bad_typed_values(encoding, change, message):
    values = {"size": "1", "rooms": "1", "region": "east"} | change
    with pytest.raises(InputError, match=message):
        encoding.encode_values({name: text for name, text in values.items() if text is not None})


def test_a_file_in_another_form_gives_one_row_for_each_of_its_rows(encoding, write):
    trained = DatasetConfig.parse({"path": "old.csv", "separator": ",", "footer": 1, "na_values": -1})
    path = write("New\n\nRegion;note;Rooms;SIZE;price\nnorth;?;1;1,5;\neast;x;2;-1;\neast;7;2;3;\n")
    expected = [[1.5, 2.25, 0, 1, 0], [np.nan, np.nan, 1, 0, 0], [3, 9, 1, 0, 0]]
    np.testing.assert_array_equal(encode_file(encoding, path, trained), expected)


def test_a_files_faults_are_named(encoding, write):
    with pytest.raises(InputError, match="no column 'rooms', 'region'"):
        encode_file(encoding, write("size\n1\n"), None)
    with pytest.raises(InputError, match="Row 3, column 'region': the run never saw 'west'"):
        encode_file(encoding, write("size,rooms,region\n1,1,east\n2,2,west\n"), None)


@pytest.mark.parametrize("text", ["floor area\n5\n7\n", "5\n7\n"])
def test_a_single_column_with_or_without_its_name(load, write, text):
    encoding = load("floor area,y\n1,2\n2,5\n").encoding
    assert encode_file(encoding, write(text), None).tolist() == [[5], [7]]


def test_a_file_of_labels_alone(load, write):
    encoding = load("city,y\nNew York,1\nSan Jose,2\nNew York,4\n").encoding
    assert encode_file(encoding, write("city\nSan Jose\nNew York\n"), None).tolist() == [[1], [0]]


def test_indices_that_a_libsvm_file_leaves_out_are_zero(load, write):
    encoding = load("1 0:1 1:2 2:3\n2 0:4\n", "train.svm").encoding
    assert encode_file(encoding, write("0 1:7\n", "new.svm"), None).tolist() == [[0, 7, 0]]


def test_none_is_a_level_to_a_run_that_has_it_and_missing_to_others(load, write):
    recorded = {"columns": [{"name": "k", "levels": ["Brick", ""]}], "degree": 1, "drop_first": False}
    rows = write("k,x\nNone,1\nBrick,2\n,3\n", "new.csv")
    assert encode_file(Encoding.from_json(recorded), rows).tolist() == [[0, 1], [1, 0], [0, 1]]
    today = load("k,y\n" + "Brick,1\nNone,2\n,4\n" * 2, intercept=False).encoding
    assert encode_file(today, rows).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert today.encode_values({"k": "None"}).tolist() == [[0, 1, 0]]


def test_a_name_recorded_with_its_comment_mark_is_found(write):
    recorded = Encoding.from_json({"columns": ["# a", "b"], "degree": 1, "drop_first": False})
    assert encode_file(recorded, write("# a,b\n1,2\n")).tolist() == [[1, 2]]
