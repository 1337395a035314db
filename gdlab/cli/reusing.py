"""The commands that put stored runs to work again."""

import csv as csv_format
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from gdlab.cli.options import Data, Json, Trust, Uri
from gdlab.cli.terminal import explained, notice, say, say_json


def reproduce(
    target: Annotated[
        str, Argument(metavar="RUN|NAME|FILE", help="A run id, an experiment or a saved config.yaml.")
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


def predict(
    run: Annotated[str, Argument(metavar="RUN", help="A run id, or its start.")],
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

        with open_store(uri, create=False) as store:
            stored = lookup.read_record(store, lookup.find_run(store, run))
        predictions, classes = prediction.predict(stored, values or [], file)
    if stored.outcome != "converged":
        notice("This run did not converge" + (f": its gap is {stored.gap:.2g}." if stored.gap else "."))
    if stored.optimum_theta is None and stored.gap is not None:
        notice("This run's θ has no finite optimum, so its predictions may be too sure. Try it with l2.")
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


COMMANDS = (reproduce, predict)
