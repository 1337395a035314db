"""The commands that start from configs."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from gdlab.cli.options import (
    Cfg,
    ConfigDir,
    ConfigName,
    ConfigPath,
    Csv,
    Json,
    Overrides,
    Resolve,
    one_format,
)
from gdlab.cli.terminal import explained, say_json
from gdlab.config.folders import ConfigSource
from gdlab.errors import InputError

if TYPE_CHECKING:
    from gdlab.analysis.ranking import Ranking
    from gdlab.study.study import StudyResults


def run(
    overrides: Overrides = None,
    multirun: Annotated[bool, Option("--multirun", "-m", help="The same as `gdlab sweep`.")] = False,
    json: Json = False,
    cfg: Cfg = None,
    resolve: Resolve = False,
    config_dir: ConfigDir = None,
    config_path: ConfigPath = None,
    config_name: ConfigName = None,
) -> None:
    """Make one tracked run.

    \b
      gdlab run alpha=0.01 epochs=400 tol=0
      gdlab run dataset=diabetes optimizer=sgd schedule=inverse_time tol=1e-3
      gdlab run dataset=file dataset.path=houses.csv dataset.target=price
    """
    if multirun:
        return sweep(overrides, json, False, cfg, resolve, config_dir, config_path, config_name)
    with explained() as progress:
        source = ConfigSource.of(config_dir, config_path, name=config_name)
        if cfg or resolve:
            return _print_config(overrides, source, cfg, resolve, sweep=False)
        from gdlab.cli import views
        from gdlab.config.request import Request, compose_points, overlooks_grid, parse_points
        from gdlab.study.study import carry_out

        points = compose_points(overrides or [], source, sweep=False)
        configs, harness = parse_points(points, source)
        if overlooks_grid(points[0]):
            progress.notice("This is one run of the experiment's base config. `gdlab sweep` runs its grid.")
        single = len(configs) == 1  # Otherwise there is one for each fold.
        results = carry_out(Request.of(configs, harness), progress, records=single or json, single=single)
        ranking = None if single else results.ranking()
    if ranking:
        return _conclude(results, ranking, json, csv=False)
    if json:
        say_json({"experiment": results.experiment, "runs": results.records})
    else:
        views.show_run(results.records[0], f"{results.runs[0].label} on {results.runs[0].problem_name}")
        views.show_notes(results.notes)
        views.show_stored(results)
    return _exit_if_failed(results)


def sweep(
    overrides: Overrides = None,
    json: Json = False,
    csv: Csv = False,
    cfg: Cfg = None,
    resolve: Resolve = False,
    config_dir: ConfigDir = None,
    config_path: ConfigPath = None,
    config_name: ConfigName = None,
) -> None:
    """Run a grid in parallel, and rank its settings.

    Values are lists, range(start,stop,step) or logspace(low,high,count). Stored runs are reused.

    \b
      gdlab sweep experiment=batch_vs_sgd
      gdlab sweep dataset=diabetes batch_size=1,32,full 'alpha=logspace(1e-4,0.3,8)' tol=1e-3
    """
    with explained() as progress:
        one_format(json=json, csv=csv)
        source = ConfigSource.of(config_dir, config_path, name=config_name)
        if cfg or resolve:
            return _print_config(overrides, source, cfg, resolve, sweep=True)
        from gdlab.config.request import open_sweep
        from gdlab.study.study import carry_out

        with open_sweep(overrides or [], source) as request:
            results = carry_out(request, progress, records=json)
        ranking = results.ranking()
    return _conclude(results, ranking, json, csv)


def tune(
    overrides: Overrides = None,
    json: Json = False,
    csv: Csv = False,
    cfg: Cfg = None,
    resolve: Resolve = False,
    config_dir: ConfigDir = None,
    config_path: ConfigPath = None,
    config_name: ConfigName = None,
) -> None:
    """Search for the setting that converges soonest.

    With no interval given, it searches α and the optimizer's β values. Each optimizer gets tune.trials
    on each dataset, and its winner is measured on fresh seeds.

    \b
      gdlab tune dataset=diabetes optimizer=momentum
      gdlab tune optimizer=adam 'alpha=tag(log,interval(0.1,100))' tune.trials=40
    """
    with explained() as progress:
        one_format(json=json, csv=csv)
        source = ConfigSource.of(config_dir, config_path, name=config_name)
        if cfg or resolve:
            return _print_config(overrides, source, cfg, resolve, sweep=True)
        from gdlab.study.tune import tune

        results, ranking = tune(overrides or [], source, progress, records=json)
    return _conclude(results, ranking, json, csv, tuned=True)


def inspect(
    overrides: Overrides = None,
    json: Json = False,
    cfg: Cfg = None,
    resolve: Resolve = False,
    config_dir: ConfigDir = None,
    config_path: ConfigPath = None,
    config_name: ConfigName = None,
) -> None:
    """Show the data as read, its optimum, and what theory says about α.

    \b
      gdlab inspect dataset=diabetes
      gdlab inspect dataset=file dataset.path=houses.csv dataset.target=price
    """
    with explained():
        source = ConfigSource.of(config_dir, config_path, name=config_name)
        if cfg or resolve:
            return _print_config(overrides, source, cfg, resolve, sweep=False)
        from gdlab.cli import views
        from gdlab.config.request import compose_points, parse_points
        from gdlab.study import inspection

        configs, _ = parse_points(compose_points(overrides or [], source, sweep=False), source)
        found = inspection.inspect(configs[0])  # Of several folds, the first
    return say_json(found) if json else views.show_inspection(found)


def _print_config(
    overrides: list[str] | None, source: ConfigSource, cfg: Cfg, resolve: bool, sweep: bool
) -> None:
    """For a sweep or a search, its first point."""
    from gdlab.config import grid
    from gdlab.config.composer import composer
    from gdlab.config.files import to_yaml
    from gdlab.tracking import redact

    if not cfg:
        raise InputError("--resolve goes with --cfg job.")
    with composer(source, resolve=resolve) as hydra:
        point = (grid.first_point if sweep else grid.single_point)(hydra, overrides or [])
    sys.stdout.write(redact(to_yaml(point.tree)))


def _conclude(
    results: "StudyResults", ranking: "Ranking", json: bool, csv: bool, tuned: bool = False
) -> None:
    from gdlab.analysis import exports
    from gdlab.analysis.summary import conclusion, winners_keys
    from gdlab.cli import views

    summary = conclusion(ranking, winners_keys(ranking) if tuned else ())
    if json:
        say_json(
            {"experiment": results.experiment, "runs": results.records, **exports.as_json(ranking, summary)}
        )
    elif csv:
        views.show_table(ranking, None, "csv")
    else:
        views.show_ranking(ranking, summary, everything=tuned)
        views.show_stored(results)
    _exit_if_failed(results)


def _exit_if_failed(results: "StudyResults") -> None:
    if any(run.outcome == "failed" for run in results.runs):
        raise typer.Exit(1)


COMMANDS = (run, sweep, tune, inspect)
