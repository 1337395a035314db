"""Bring what MLflow shows of an experiment in line with its leaderboard. Only what differs is written."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from gdlab.analysis import looks, selection
from gdlab.analysis.ranking import Board, Ranking, rank_selection
from gdlab.errors import GdlabError, StoreError
from gdlab.records import names
from gdlab.records.description import description
from gdlab.records.entry import Amendment
from gdlab.records.metrics import epoch_curve, theta_metrics
from gdlab.records.run import Run
from gdlab.tracking import Store
from gdlab.tracking.damage import damage_notes
from gdlab.tracking.errors import DamagedFile, Forbidden
from gdlab.tracking.lookup import read_history, read_record
from gdlab.ui import rows, view
from gdlab.ui.summary import summary, users_part

_FIRST_PAGE = 100
"""How many rows MLflow loads at first."""
_FIGURES_PER_BOARD, _THETA_COLUMNS = 3, 12


def publish(store: Store, experiment: str, chosen: selection.Selection | None = None) -> Ranking:
    """`chosen` spares reading the runs. Where none is current, the outdated ones are shown."""
    chosen = chosen or selection.select(store, experiment)
    ranking = rank_selection(chosen, store)
    if not ranking.boards:
        chosen = selection.select(store, experiment, as_last_swept=True)
        ranking = rank_selection(chosen, store).in_place_of(ranking)
    if not ranking.boards:
        return ranking
    table = rows.rows_of(ranking.boards, ranking.outdated)
    wanted = [(run, rows.set_aside(run)) for run in chosen.dropped]
    for row in table:
        shown = rows.wanted(row)
        wanted += [(run, shown[run.id]) for run in row.standing.runs]
    seeds = 1 if store.local else None  # The server that `gdlab ui` starts adds the rest when it is asked.
    damage = add_epochs(store, [run for row in table[:_FIRST_PAGE] for run in row.standing.runs[:seeds]])
    store.amend({run.id: _amendment(new) for run, shown in wanted if (new := rows.changes(run, shown))})
    _describe(store, experiment, ranking)
    return replace(ranking, notes=ranking.notes + damage_notes("Curves are left out", damage))


def refresh(store: Store, experiment: str) -> list[str]:
    """Publish for someone who is about to look, as far as the store allows. Returns notes for them."""
    try:
        ranking = publish(store, experiment)
        if not store.local:  # gdlab's own server draws them while the page is open.
            add_figures(store, ranking.boards)
    except Forbidden:
        return ["You may only read this experiment, so its ranks are as its owner left them."]
    except StoreError as error:
        return [f"The ranks in MLflow may be out of date. {error}"]
    return ranking.notes


def withdraw(store: Store, experiment: str) -> None:
    """Remove the views and the leaderboard of an experiment that has no runs left."""
    now = store.experiment_tags(experiment)
    views = [
        key for key in now if store.shows_views and (key == view.MAIN_TAG or key.startswith(view.MENU_TAGS))
    ]
    store.tag_experiment(
        experiment, dict.fromkeys(views) | {names.DESCRIPTION: users_part(now.get(names.DESCRIPTION, ""))}
    )


def add_epochs(store: Store, runs: Sequence[Run]) -> list[DamagedFile]:
    """Give runs the curve that the charts have on their x axis. A file gets it only when it is needed.

    Returns what kept any of them from getting it. Such a run is still ranked.
    """
    amendments, damage = {}, []
    for run in runs:
        if names.EPOCH not in run.shown and run.outcome != "failed":
            try:
                history, steps = read_history(store, run), store.curve_steps(run.id, names.CURVES["cost"])
                axis = Amendment(curves=epoch_curve(history, steps), at_ms=0)
                amendments[run.id] = axis if names.SOURCE in run.shown else _upgraded(store, run, axis)
            except DamagedFile as error:
                damage.append(error)
            except GdlabError:
                continue
    store.amend(amendments)
    return damage


def add_figures(store: Store, boards: Sequence[Board]) -> None:
    """For the leading runs. Drawing one takes as long as making a hundred runs."""
    for run in _leaders(boards):
        if names.FIGURE not in run.shown and run.outcome != "failed":
            from gdlab.report.figures.progress import run_figure  # matplotlib is slow to import.

            with suppress(GdlabError):
                figure = run_figure(run.name, read_record(store, run), read_history(store, run))
                files = {names.FIGURE_FILE: figure}
                store.amend({run.id: Amendment({names.FIGURE: names.FIGURE_FILE}, artifacts=files)})


def _leaders(boards: Sequence[Board]) -> Iterator[Run]:
    drawn = set(looks.charted(boards))
    for board in boards:
        yield from (each.runs[0] for each in board.standings[:_FIGURES_PER_BOARD] if each in drawn)


def _amendment(changes: rows.Shown) -> Amendment:
    metrics = {key: value for key, value in changes.items() if isinstance(value, float)}
    return Amendment({key: text for key, text in changes.items() if not isinstance(text, float)}, metrics)


def _upgraded(store: Store, run: Run, axis: Amendment) -> Amendment:
    """An older run gets names for θ, and today's description unless the user has rewritten its own."""
    record, [stored] = read_record(store, run), store.runs(run.experiment, [run.id])
    written = f"**{record.verdict}** {record.diagnosis or ''}".strip()
    untouched = stored.tags.get(names.DESCRIPTION, "").replace("\\", "") == written.replace("\\", "")
    tags = {names.DESCRIPTION: description(run)} if untouched else {}
    return replace(axis, tags=tags, metrics=theta_metrics(record))


def _describe(store: Store, experiment: str, ranking: Ranking) -> None:
    now, thetas = store.experiment_tags(experiment), []
    with suppress(GdlabError):
        thetas = list(theta_metrics(read_record(store, ranking.boards[0].standings[0].runs[0])))
    tags: dict[str, str | None] = {
        names.KIND: now.get(names.KIND, "custom_model_development"),
        names.DESCRIPTION: summary(now.get(names.QUESTION, ""), ranking, now.get(names.DESCRIPTION, "")),
    }
    if store.shows_views:
        tags |= dict.fromkeys(key for key in now if key.startswith(view.MENU_TAGS))
        tags |= view.view_tags(ranking.boards, thetas[:_THETA_COLUMNS])
    if changed := {key: text for key, text in tags.items() if now.get(key) != text}:
        store.tag_experiment(experiment, changed)
