"""The commands that show stored runs."""

import sys
from contextlib import suppress
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from gdlab.cli.options import Data, Experiment, Json, Trust, Uri
from gdlab.cli.terminal import explained, notice, say, say_json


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


COMMANDS = (ui, report)
