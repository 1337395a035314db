"""The commands that show stored runs."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from gdlab.cli.options import Data, Experiment, Json, Trust, Uri, Where
from gdlab.cli.terminal import explained, notice, say, say_json

Target = Annotated[
    str | None,
    Argument(
        metavar="NAME|RUN",
        help="An experiment or a run id. By default the latest experiment.",
        show_default=False,
    ),
]
Kind = Literal["gap", "alpha", "heat-map", "validation", "paths", "paths-raw", "profile", "progress", "fit"]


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
    target: Target = None,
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


def plot(
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .pdf, .svg or .png, or a .gif of θ's paths.",
            show_default=False,
        ),
    ],
    target: Target = None,
    kind: Annotated[Kind | None, Option(help="Which of the report's figures. By default the curves.")] = None,
    y: Annotated[Literal["gap", "cost", "val_cost"], Option(help="What the curves show.")] = "gap",
    x: Annotated[Literal["epochs", "updates", "seconds"], Option(help="What they run along.")] = "epochs",
    linear: Annotated[bool, Option("--linear", help="Keep both axes linear.")] = False,
    until: Annotated[
        float | None, Option(metavar="X", help="Where the curves, or a GIF's epochs, end.")
    ] = None,
    theory: Annotated[bool, Option(help="Draw the gap that theory predicts.")] = True,
    where: Where = None,
    best_per: Annotated[
        list[str] | None, Option(metavar="KEY", help="Draw only the best setting for each value of this key.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="In inches, or as 8.5x6cm. The height may be left out.")
    ] = None,
    data: Data = None,
    trust: Trust = False,
    uri: Uri = None,
) -> None:
    """Draw one figure, in your own matplotlib style.

    \b
      gdlab plot rates --y cost --linear --size 3.3x2.5 -o cost.pdf
      gdlab plot 3f9a -o descent.gif
    """
    with explained():
        from gdlab.analysis.sources import Sources
        from gdlab.report import plotting
        from gdlab.report.figures.curves import View
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            found, output = lookup.find_either(store, target), output.expanduser()
            view, sources = View(y, x, linear, until, theory), Sources(store, data, trust)
            plotted = plotting.plot(found, output, sources, kind, view, where or [], best_per or [], size)
    for note in plotted.notes:
        notice(note)
    if plotted.caption:
        notice(plotted.caption, "dim")
    say(str(output))


def show(
    run: Annotated[str, Argument(metavar="RUN", help="A run id, or its start.")],
    steps: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Also print θ, J and the gradient for its first N updates."),
    ] = None,
    data: Data = None,
    trust: Trust = False,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Print a stored run, or its first updates for checking by hand."""
    with explained():
        from gdlab.analysis.commands import commands_for
        from gdlab.cli import views
        from gdlab.tracking import lookup, open_store

        with open_store(uri, create=False) as store:
            stored = lookup.find_run(store, run)
            record = replace(lookup.read_record(store, stored), run_id=stored.id)
            if steps:
                from gdlab.analysis.steps import replayed
                from gdlab.cli import step_views

                replay = replayed(store, stored, record, steps, data, trust)
        (command,) = commands_for([stored])
        title = f"{stored.name} on {stored.problem_name}"
        if json:
            more = {"steps": [step_views.as_json(step, replay.job) for step in replay.steps]} if steps else {}
            say_json({"experiment": stored.experiment, "command": command, **vars(record), **more})
        elif steps:
            say(title, "dim")
            step_views.show_steps(replay.steps, replay.job)
        else:
            views.show_run(record, title)
            say(f"Run {stored.id} in experiment '{stored.experiment}'.", "dim")
            if command:
                say(f"Run it again: {command}", "dim")
        for note in replay.notes if steps else ():
            notice(note)


COMMANDS = (ui, report, plot, show)
