"""The commands that start from stored runs."""

import csv as csv_format
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from gdlab.cli.options import Csv, Data, Experiment, Json, Trust, Uri, one_format
from gdlab.cli.terminal import explained, notice, say, say_json


def compare(
    name: Experiment = None,
    by: Annotated[
        str | None,
        Option(metavar="MEASURE", help="epochs, updates, seconds, gap, cost, theta_error or val_cost."),
    ] = None,
    tol: Annotated[
        float | None, Option(metavar="GAP", help="Rank again at this tolerance, from the stored histories.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="List every setting, however many.")] = False,
    outdated: Annotated[
        bool, Option("--outdated", help="Rank the runs even if their data or code has been edited since.")
    ] = False,
    json: Json = False,
    csv: Csv = False,
    uri: Uri = None,
) -> None:
    """Show an experiment's leaderboard."""
    with explained():
        one_format(json, csv)
        from gdlab.analysis import advice, exports, ranking
        from gdlab.analysis.sources import Sources
        from gdlab.cli import views
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            experiment = lookup.find_experiment(store, name)
            found = ranking.rank_stored(store, experiment, by, tol, outdated=outdated)
            advice.advise_leaders(found, Sources(store).job)
    if json:
        say_json({"experiment": experiment, **exports.as_json(found)})
    elif csv:
        views.show_csv(found)
    else:
        views.show_ranking(found, sys.maxsize if everything else views.TOP_ROWS)


def ui(
    name: Experiment = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, metavar="PORT", help="By default 5000, or a free one.")
    ] = None,
    browser: Annotated[bool, Option(help="Open the link in a browser, when run from a terminal.")] = True,
    uri: Uri = None,
) -> None:
    """Open MLflow's UI on a ready comparison."""
    with explained():
        from gdlab.tracking import lookup, open_store
        from gdlab.tracking.location import is_server, locate
        from gdlab.ui import links, publishing
        from gdlab.ui.serving import serve

        with open_store(uri, create=False) as store:
            experiment = lookup.find_experiment(store, name)
            for note in publishing.refresh(store, experiment):
                notice(note)
            path, hints = links.way_to(store, experiment, own_server=not is_server(locate(uri)))
        with serve(uri, port) as server:
            link = server.base_url + path
            say(link)
            if browser and sys.stdout.isatty():
                typer.launch(link)
            for hint in hints:
                notice(hint, "dim")
            if server.process is None:
                return
            notice("Press Ctrl-C to stop.", "dim")
            with suppress(KeyboardInterrupt):
                server.wait()


def report(
    target: Annotated[
        str | None,
        Argument(
            metavar="NAME|RUN",
            help="An experiment or a run id. By default the latest experiment.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="The HTML file, or a folder/. By default outputs/reports/.",
        ),
    ] = None,
    figures: Annotated[Literal["png", "svg"], Option("--format", help="Of the figures.")] = "png",
    data: Data = None,
    trust: Trust = False,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Draw figures, and write one offline HTML page."""
    with explained():
        from gdlab.report.writing import write_report
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            written = write_report(
                store, lookup.find_either(store, target), output, figures, data=data, trust=trust
            )
            for note in written.notes:
                notice(note)
            if json:
                say_json({"report": str(written.page), "figures": [str(path) for path in written.figures]})
            else:
                say(str(written.page))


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
