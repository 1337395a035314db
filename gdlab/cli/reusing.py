"""The commands that put stored runs to work again."""

import csv as csv_format
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gdlab.cli.options import Data, Json, Trust, Uri
from gdlab.cli.terminal import explained, notice, say, say_json

_Run = Annotated[str, Argument(metavar="RUN", help="A run id, or its start.")]


def reproduce(
    target: Annotated[
        str, Argument(metavar="RUN|NAME|FILE", help="A run id, an experiment, an export or a config.yaml.")
    ],
    data: Data = None,
    trust: Trust = False,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Run a record again, and verify it. Nothing is stored."""
    with explained() as progress:
        from gdlab.cli import views
        from gdlab.study import reproduce
        from gdlab.tracking.damage import damage_notes

        comparisons, damage = reproduce.reproduce(target, uri, progress, data=data, trust=trust)
    if json:
        fields = ("source", "verdict", "deviation", "changes")
        runs = [vars(each.record) | {name: getattr(each, name) for name in fields} for each in comparisons]
        say_json(
            {"tolerance": reproduce.TOLERANCE, "runs": runs, "unreadable": [each.fact for each in damage]}
        )
    else:
        views.show_comparisons(comparisons, reproduce.TOLERANCE)
    for note in damage_notes("Not reproduced", damage):
        notice(note)
    if damage or any(each.verdict == "different" or each.record.outcome == "failed" for each in comparisons):
        raise typer.Exit(1)


def export(
    target: Annotated[
        str | None,
        Argument(
            metavar="NAME|RUN", help="An experiment or a run. By default the latest.", show_default=False
        ),
    ] = None,
    *,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.zip", help="The file to write.")],
    include: Annotated[
        list[Path] | None, Option("--include", metavar="PATH", help="Pack this file or folder too.")
    ] = None,
    exclude: Annotated[
        list[Path] | None, Option("--exclude", metavar="PATH", help="Leave this file or folder out.")
    ] = None,
    data: Data = None,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Pack runs, with their data and code, for `gdlab reproduce` on another machine."""
    with explained():
        from gdlab.data.tables.names import counted
        from gdlab.study import export
        from gdlab.tracking import open_store

        with open_store(uri, create=False) as store:
            done = export.export(store, target, output, export.Choices(data, include or [], exclude or []))
    for note in done.notes:
        notice(note)
    name, runs = done.manifest.experiment, list(done.manifest.runs)
    if json:
        say_json({"path": str(output), "experiment": name, "runs": runs, "files": done.files})
        return
    size, end = max(output.stat().st_size / 1e6, 0.01), ", with" if done.files else "."
    say(f"Wrote {output} ({size:,.2f} MB): {counted(len(runs), 'run')} of '{name}'{end}")
    for file in done.files:
        say(f"  {file}")
    say(f"To verify it anywhere: gdlab reproduce {shlex.quote(output.name)}" + " --trust" * done.has_code)


def predict(
    run: _Run,
    values: Annotated[list[str] | None, Argument(metavar="COLUMN=VALUE", show_default=False)] = None,
    file: Annotated[
        Path | None, Option("--input", metavar="FILE", help="A table of rows to predict for.")
    ] = None,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Apply a run's hypothesis to new rows. Prints a number for each, and a classifier's class.

    \b
      gdlab predict 3f9a size=1650 bedrooms=3
    """
    with explained():
        import numpy as np
        import orjson

        from gdlab.analysis import exports, prediction
        from gdlab.tracking import lookup, open_store
        from gdlab.tracking.whole import read_whole_record

        with open_store(uri, create=False) as store:
            found = lookup.find_run(store, run)
            stored = read_whole_record(store, found)
        predictions, classes = prediction.predict(stored, values or [], file)
    for note in prediction.doubts(stored, found):
        notice(note)
    if any(re.search(r"=\s*[-+.\d]+,[\d.,]+$", value) for value in values or []):
        notice("A comma is read as part of one number. For several rows, use --input FILE.")
    if missing := int(np.isnan(predictions).sum()):
        notice(f"No prediction for {missing:,} of the rows, which lack a number.")
    if json:
        say_json({"predictions": predictions} | ({"classes": classes} if classes else {}))
    elif classes and file is None:
        say(f"{predictions[0]:.9g} {classes[0]}")
    elif classes:
        rows = zip(predictions.tolist(), map(exports.spreadsheet_text, classes), strict=True)
        writer = csv_format.writer(sys.stdout, lineterminator="\n")
        writer.writerows(("NaN" if label is None else number, label) for number, label in rows)
    elif file is None:
        say(f"{predictions[0]:.9g}")
    else:
        numbers = orjson.dumps(predictions, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        sys.stdout.buffer.write(numbers.replace(b",", b"\n").replace(b"null", b"NaN") + b"\n")


def register(
    run: _Run,
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Its name in the model registry.", show_default=False)
    ] = None,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Log a run as an MLflow model that predicts from raw columns, and register it under NAME."""
    with explained():
        from gdlab.analysis import prediction
        from gdlab.study import registering
        from gdlab.tracking import lookup, open_store, redact, registry

        with open_store(uri, create=False) as store:
            found = lookup.find_run(store, run)
            record, version = registering.register(store, found, name)
    for note in prediction.doubts(record, found):
        notice(note)
    if found.params.get("dataset.folds"):
        notice("This run held out one fold. For a model of all the rows, run it with dataset.folds=0.")
    logged, tracking_uri = registry.model_uri(found.id), redact(store.mlflow_uri)
    if json:
        say_json({"model_uri": logged, "name": name, "version": version, "tracking_uri": tracking_uri})
        return
    registered = f"models:/{name}/{version}" if name else None
    say(f"Logged {logged}" + (f", and registered it as {registered}." if registered else "."))
    say("To predict with it, in Python:")
    say(f"  mlflow.set_tracking_uri({tracking_uri!r})")
    say(f"  mlflow.pyfunc.load_model({registered or logged!r}).predict(frame)")


COMMANDS = (reproduce, export, predict, register)
