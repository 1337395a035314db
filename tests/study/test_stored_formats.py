"""A store written in each released format still opens, ranks, predicts and reproduces."""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.command import answer, gdlab

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def test_format_1(folder):
    shutil.copytree(FORMAT_1 / "artifacts", folder / "outputs/artifacts")
    (folder / "outputs/mlflow.db").write_bytes(gzip.decompress((FORMAT_1 / "mlflow.db.gz").read_bytes()))
    shutil.copy(FORMAT_1 / "flats.csv", folder)

    ranking = answer("compare flats")["ranking"]
    found = [(each["config"]["optimizer"]["name"], each["alpha"], each["epochs"]) for each in ranking]
    assert found == [("momentum", 0.05, 18), ("gd", 0.05, None), ("gd", 9, None), ("momentum", 9, None)]
    assert answer("compare flats --tol 0.1")["ranking"][0]["epochs"] == 13
    assert answer("predict d4435bd4 area=60 district=centre")["predictions"] == [pytest.approx(1018.14775)]
    verdicts = [run["verdict"] in ("identical", "equal") for run in answer("reproduce flats")["runs"]]
    assert verdicts == [True] * 4
    assert "momentum" in Path(gdlab("report flats").stdout.strip()).read_text()
