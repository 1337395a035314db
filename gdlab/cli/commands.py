"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from gdlab import __version__
from gdlab.cli.terminal import explained, notice, say, say_json, say_table

if TYPE_CHECKING:
    from gdlab.study.study import Findings

app = typer.Typer(
    help="Which optimizer, α, schedule and batch size reaches the optimum soonest, and why?",
    epilog="Start with: gdlab sweep experiment=batch_vs_sgd",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Overrides = Annotated[
    list[str] | None,
    Argument(
        metavar="[KEY=VALUE]...", help="Hydra overrides. `--cfg job` shows every key.", show_default=False
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Csv = Annotated[bool, Option("--csv", help="Print the leaderboard as CSV.")]
Cfg = Annotated[Literal["job"] | None, Option("--cfg", "-c", help="Print the config and do nothing.")]
ConfigDir = Annotated[
    Path | None, Option("--config-dir", "-cd", metavar="FOLDER", help="A further folder of configs.")
]
Uri = Annotated[
    str | None,
    Option(
        "--uri",
        "--tracking-uri",
        metavar="URI",
        help="The store. By default MLFLOW_TRACKING_URI, else outputs/mlflow.db.",
    ),
]
Experiment = Annotated[
    str | None, Argument(metavar="[NAME]", help="An experiment. By default the latest.", show_default=False)
]
Trust = Annotated[bool, Option("--trust", help="Run the Python code that the record names.")]
Data = Annotated[Path | None, Option("--data", metavar="PATH", help="Where the run's data file is now.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gdlab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    overrides: Overrides = None,
    multirun: Annotated[bool, Option("--multirun", "-m", help="The same as `gdlab sweep`.")] = False,
    json: Json = False,
    cfg: Cfg = None,
    config_dir: ConfigDir = None,
) -> None:
    """Make one tracked run.

    \b
      gdlab run alpha=0.01 epochs=400 tol=0
      gdlab run dataset=diabetes optimizer=sgd schedule=inverse_time tol=1e-3
      gdlab run dataset=file dataset.path=houses.csv dataset.target=price
    """
    if multirun:
        return sweep(overrides, json, False, cfg, config_dir)
    with explained() as watcher:
        if cfg:
            return _print_config(overrides, config_dir, sweep=False)
        from gdlab.cli import views
        from gdlab.config.request import compose_points, make_request
        from gdlab.study.study import carry_out

        request = make_request(compose_points(overrides or [], config_dir, sweep=False), config_dir)
        findings = carry_out(request, watcher, records=True, plots=request.harness.plots)
    if json:
        say_json({"experiment": findings.experiment, "runs": findings.records})
    else:
        views.show_run(findings.records[0], f"{findings.runs[0].label} on {findings.runs[0].problem_name}")
        views.show_stored(findings)
    return _exit_if_failed(findings)


@app.command()
def sweep(
    overrides: Overrides = None,
    json: Json = False,
    csv: Csv = False,
    cfg: Cfg = None,
    config_dir: ConfigDir = None,
) -> None:
    """Run a grid in parallel, and rank its settings.

    Values are lists, range(start,stop,step) or logspace(low,high,count). Stored runs are reused.

    \b
      gdlab sweep experiment=batch_vs_sgd
      gdlab sweep dataset=diabetes batch_size=1,32,full 'alpha=logspace(1e-4,0.3,8)' tol=1e-3
    """
    with explained() as watcher:
        if cfg:
            return _print_config(overrides, config_dir, sweep=True)
        from gdlab.config.request import compose_points, make_request
        from gdlab.study.study import carry_out

        request = make_request(compose_points(overrides or [], config_dir, sweep=True), config_dir)
        findings = carry_out(request, watcher, records=json)
    return _conclude(findings, json, csv)


@app.command()
def tune(
    overrides: Overrides = None,
    json: Json = False,
    csv: Csv = False,
    cfg: Cfg = None,
    config_dir: ConfigDir = None,
) -> None:
    """Search for the setting that converges soonest.

    With no interval given, it searches α and the optimizer's own settings.

    \b
      gdlab tune dataset=diabetes optimizer=momentum
      gdlab tune optimizer=adam 'alpha=tag(log,interval(0.1,100))' tune.trials=40
    """
    with explained() as watcher:
        if cfg:
            return _print_config(overrides, config_dir, sweep=True)
        from gdlab.study.tune import tune

        findings = tune(overrides or [], config_dir, watcher, records=json)
    return _conclude(findings, json, csv, most_rows=10)


@app.command()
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
    json: Json = False,
    csv: Csv = False,
    uri: Uri = None,
) -> None:
    """Show an experiment's leaderboard."""
    with explained():
        from gdlab.analysis import leaderboard, ranking
        from gdlab.cli import views
        from gdlab.tracking import open_store, record

        with open_store(uri, create=False) as store:
            experiment = record.find_experiment(store, name)
            boards = ranking.rank_stored(store, experiment, by, tol)
    if json:
        say_json({"experiment": experiment, **leaderboard.as_json(boards)})
    elif csv:
        sys.stdout.write(leaderboard.as_csv(boards))
    else:
        views.show_boards(boards, sys.maxsize if everything else views.TOP_ROWS)


@app.command()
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
        from gdlab.analysis import ranking
        from gdlab.tracking import open_store, record
        from gdlab.tracking.ui import serve
        from gdlab.tracking.view import install_view

        with open_store(uri, create=False) as store:
            experiment = record.find_experiment(store, name)
            standings = (each for board in ranking.rank_stored(store, experiment) for each in board.standings)
            link = install_view(store, experiment, [[run.id for run in each.runs] for each in standings])
        notice("Starting MLflow's UI…", "dim")
        with serve(uri, port) as server:
            say(server.base_url + link)
            if browser and sys.stdout.isatty():
                typer.launch(server.base_url + link)
            notice("Press Ctrl-C to stop.", "dim")
            try:
                server.wait()
            except KeyboardInterrupt:
                return


@app.command()
def report(
    target: Annotated[
        str | None,
        Argument(
            metavar="[NAME|RUN]",
            help="An experiment or a run id. By default the latest experiment.",
            show_default=False,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="PATH", help="The HTML file. By default in outputs/reports."),
    ] = None,
    figures: Annotated[Literal["png", "svg"], Option("--format", help="Of the figures.")] = "png",
    data: Data = None,
    trust: Trust = False,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Draw figures, and write one offline HTML page."""
    with explained():
        from gdlab.analysis.report import write_report
        from gdlab.tracking import open_store, record

        with open_store(uri, create=False) as store:
            written = write_report(
                store, record.find_either(store, target), output, figures, data=data, trust=trust
            )
            for note in written.notes:
                notice(note)
            if json:
                say_json({"report": str(written.page), "figures": [str(path) for path in written.figures]})
            else:
                say(str(written.page))


@app.command()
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
    with explained() as watcher:
        from gdlab.cli import views
        from gdlab.study import reproduce

        comparisons = reproduce.reproduce(target, uri, watcher, data=data, trust=trust)
    if json:
        fields = ("source", "verdict", "deviation", "changes")
        runs = [
            {name: getattr(each, name) for name in fields} | vars(each.record) | {"verdict": each.verdict}
            for each in comparisons
        ]
        say_json({"tolerance": reproduce.TOLERANCE, "runs": runs})
    else:
        views.show_comparisons(comparisons, reproduce.TOLERANCE)
    if any(each.verdict == "different" or each.record.outcome == "failed" for each in comparisons):
        raise typer.Exit(1)


@app.command()
def inspect(
    overrides: Overrides = None, json: Json = False, cfg: Cfg = None, config_dir: ConfigDir = None
) -> None:
    """Show the data as read, its optimum, and what theory says about α.

    \b
      gdlab inspect dataset=diabetes
      gdlab inspect dataset=file dataset.path=houses.csv dataset.target=price
    """
    with explained():
        if cfg:
            return _print_config(overrides, config_dir, sweep=False)
        from gdlab.cli import views
        from gdlab.config.request import compose_points, make_request
        from gdlab.study import inspection

        found = inspection.inspect(
            make_request(compose_points(overrides or [], config_dir, sweep=False)).configs[0]
        )
    return say_json(found) if json else views.show_inspection(found)


@app.command()
def predict(
    run: Annotated[str, Argument(metavar="RUN", help="A run id, or its start.")],
    values: Annotated[list[str] | None, Argument(metavar="[COLUMN=VALUE]...", show_default=False)] = None,
    file: Annotated[
        Path | None, Option("--input", metavar="FILE", help="A table of rows to predict for.")
    ] = None,
    json: Json = False,
    uri: Uri = None,
) -> None:
    """Apply a run's hypothesis to new rows. Prints a number for each.

    \b
      gdlab predict 3f9a size=1650 bedrooms=3
    """
    with explained():
        import numpy as np
        import orjson

        from gdlab.analysis import prediction
        from gdlab.tracking import open_store, record

        with open_store(uri, create=False) as store:
            stored = record.read_record(store, record.find_run(store, run))
        predictions = prediction.predict(stored, values or [], file)
    if stored.outcome != "converged":
        notice(f"This run did not converge: its gap is {stored.gap:.2g}.")
    if missing := int(np.isnan(predictions).sum()):
        notice(f"No prediction for {missing:,} of the rows, which lack a number.")
    if json:
        say_json({"predictions": predictions})
    elif file is None:
        say(f"{predictions[0]:.9g}")
    else:
        numbers = orjson.dumps(predictions, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        sys.stdout.buffer.write(numbers.replace(b",", b"\n").replace(b"null", b"NaN") + b"\n")


@app.command("list")
def list_options(json: Json = False, config_dir: ConfigDir = None) -> None:
    """List the datasets, optimizers, schedules, objectives and experiments."""
    with explained():
        from gdlab.config import folders

        files = folders.config_files(config_dir)
        offer = {
            f"{group}s": {
                name: folders.description(path) for name, path in folders.options(files, group).items()
            }
            for group in folders.GROUPS
        }
    if json:
        return say_json(offer)
    for group, options in offer.items():
        say(f"{group.removesuffix('s')}=", "bold")
        say_table(["", ""], list(options.items()), left=[0, 1])
    return None


def _print_config(overrides: list[str] | None, config_dir: Path | None, sweep: bool) -> None:
    """For a sweep or a search, its first point."""
    from gdlab.config import grid
    from gdlab.config.composer import composer
    from gdlab.config.files import to_yaml
    from gdlab.tracking import redact

    with composer(config_dir) as hydra:
        point = (grid.first_point if sweep else grid.single_point)(hydra, overrides or [])
    sys.stdout.write(redact(to_yaml(point.tree)))


def _conclude(findings: "Findings", json: bool, csv: bool, most_rows: int | None = None) -> None:
    from gdlab.analysis import leaderboard, ranking
    from gdlab.cli import views

    boards = ranking.rank(findings.runs)
    if json:
        say_json({"experiment": findings.experiment, "runs": findings.records, **leaderboard.as_json(boards)})
    elif csv:
        sys.stdout.write(leaderboard.as_csv(boards))
    else:
        views.show_boards(boards, most_rows or views.TOP_ROWS)
        views.show_stored(findings)
    _exit_if_failed(findings)


def _exit_if_failed(findings: "Findings") -> None:
    if any(run.outcome == "failed" for run in findings.runs):
        raise typer.Exit(1)
