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
