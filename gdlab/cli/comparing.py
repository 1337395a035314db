"""The command that ranks stored runs."""

from typing import Annotated, Literal

from typer import Argument, Option

from gdlab.cli.options import Csv, Json, Uri, Where, one_format
from gdlab.cli.terminal import explained, say_json


def compare(
    names: Annotated[
        list[str] | None,
        Argument(metavar="NAME", help="Experiments. By default the latest.", show_default=False),
    ] = None,
    where: Where = None,
    best_per: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="Only the best setting for each value of this key. Repeatable."),
    ] = None,
    across: Annotated[
        Literal["dataset"] | None, Option(help="One table over all problems, with a score for each row.")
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
    latex: Annotated[bool, Option("--latex", help="Print the table as LaTeX.")] = False,
    markdown: Annotated[bool, Option("--markdown", help="Print the table as Markdown.")] = False,
    uri: Uri = None,
) -> None:
    """Show the leaderboard of one experiment or several."""
    with explained():
        format = one_format(json=json, csv=csv, latex=latex, markdown=markdown)
        from gdlab.analysis import advice, exports, ranking, summary
        from gdlab.analysis.sources import Sources
        from gdlab.cli import views
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            experiments = [lookup.find_experiment(store, name) for name in dict.fromkeys(names or ())]
            experiments = experiments or [lookup.find_experiment(store, None)]
            by = by or ("epochs" if across else None)
            found = ranking.rank_stored(store, experiments, by, tol, outdated=outdated, where=where or ())
            found = ranking.best_per(found, best_per) if best_per else found
            if across and found.boards:
                table: summary.Summary | None = summary.summarise(found, best_per or ())
            else:
                table = summary.conclusion(found, best_per or ())
            advice.advise_leaders(found, Sources(store).job)
    if json:
        say_json({"experiment": experiments[0], "experiments": experiments, **exports.as_json(found, table)})
    elif format:
        views.show_table(found, table if across else None, format)
    elif across and table:
        views.show_summary(table, everything)
        views.show_notes(found.notes)
    else:
        views.show_ranking(found, table, everything)


COMMANDS = (compare,)
