"""The `gdlab` command, run in this process for speed."""

import json
import shlex

from typer.testing import CliRunner

from gdlab.cli.commands import app


def gdlab(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(line, status=0):
    """What the command prints with --json, which must be strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(gdlab(f"{line} --json", status).stdout, parse_constant=refuse)


def winner_gives_its_result(experiment=""):
    """Compute each board's winner afresh by its printed command, and compare. Returns the ranking."""
    ranking = answer(f"compare {experiment}")["ranking"]
    for row in ranking:
        if row["rank"] == 1 and row["epochs"] is not None:
            elsewhere = "tracking.uri=check.db reuse=false plots=false parallel.n_jobs=1"
            (run,) = answer(f"{row['command'].removeprefix('gdlab ')} {elsewhere}")["runs"]
            assert row["ranges"]["epochs"][0] <= run["convergence"]["epochs"] <= row["epochs"]
            assert row["converged"] % 2 == 0 or run["convergence"]["epochs"] == row["epochs"]
    return ranking
