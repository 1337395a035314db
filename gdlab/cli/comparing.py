"""The command that ranks stored runs."""

import sys
from typing import Annotated

from typer import Option

from gdlab.cli.options import Csv, Experiment, Json, Uri, one_format
from gdlab.cli.terminal import explained, say_json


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


COMMANDS = (compare,)
