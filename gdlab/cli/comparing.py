"""The command that ranks stored runs."""

import sys
from typing import Annotated

from typer import Argument, Option

from gdlab.cli.options import Csv, Json, Uri, one_format
from gdlab.cli.terminal import explained, say_json


def compare(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Experiments. By default the latest.", show_default=False),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUE", help="Only these runs. VALUE may be a sweep or an interval. Repeatable."),
    ] = None,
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
    """Show the leaderboard of one experiment or several."""
    with explained():
        one_format(json, csv)
        from gdlab.analysis import advice, exports, ranking
        from gdlab.analysis.sources import Sources
        from gdlab.cli import views
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            experiments = [lookup.find_experiment(store, name) for name in dict.fromkeys(names or ())]
            experiments = experiments or [lookup.find_experiment(store, None)]
            found = ranking.rank_stored(store, experiments, by, tol, outdated=outdated, where=where or ())
            advice.advise_leaders(found, Sources(store).job)
    if json:
        say_json({"experiment": experiments[0], "experiments": experiments, **exports.as_json(found)})
    elif csv:
        views.show_csv(found)
    else:
        views.show_ranking(found, sys.maxsize if everything else views.TOP_ROWS)


COMMANDS = (compare,)
