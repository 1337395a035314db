"""A stored run as it would have ended under another tolerance, or under today's rule for noisy runs."""

from dataclasses import replace

from gdlab.errors import GdlabError
from gdlab.records.run import Run
from gdlab.tracking import Store
from gdlab.tracking.lookup import read_gaps, read_history

UNKNOWN = "unknown"
"""The outcome of a run that stopped at a looser tolerance than the one asked about."""

TIMES = ("epochs", "updates", "seconds")
"""To converge."""


def rejudged(run: Run, tol: float | None, store: Store) -> Run:
    """Without `tol`, the run's own holds."""
    own = run.goal.tol
    if run.outcome == "failed":
        return replace(run, params={**run.params, "tol": tol}) if tol and tol > own else run
    if tol is None or tol == own:
        try:
            return _from_history(run, store) if run.format == 1 and run.noisy and own else run
        except GdlabError:  # Without its history, its record is the best that is known.
            return run
    if tol < own:
        return run if run.outcome == "diverged" else _without_times(run, UNKNOWN, run.diagnosis)
    changed = replace(
        run,
        params={**run.params, "tol": tol},
        command=f"{run.command} tol={tol!r}",
        diagnosis=run.diagnosis and f"At its own tol, {own:g}: {run.diagnosis}",
        fix_untried=False,
    )
    return _from_history(changed, store)


def _from_history(run: Run, store: Store) -> Run:
    from gdlab.core.descent.stopping import arrival_row  # It needs Numba.

    history = read_gaps(store, run) if run.abridged else read_history(store, run)
    if (row := arrival_row(run.goal, history.check, history.distance, history.worst_distance)) is not None:
        # By epochs, since a whole method's updates do not all read as many rows.
        whole_run = run.metrics["update_seconds"] * max(float(history.update[-1]), 1.0)
        epochs = float(history.epoch[row])
        times = (epochs, float(history.update[row]), epochs and whole_run * epochs / float(history.epoch[-1]))
        metrics = {**run.metrics, **dict(zip(TIMES, times, strict=True))}
        return replace(
            run, outcome="converged", metrics=metrics, cause=None, diagnosis=None, fix_untried=False
        )
    if run.outcome != "converged" or run.metrics["epochs_run"] >= 2 * run.metrics["epochs"]:
        return run  # A stay that long counts under any rule, though a thinned history may not show it.
    return _without_times(run, "not_converged", "Its last checks were within tol, but too briefly to count.")


def _without_times(run: Run, outcome: str, diagnosis: str | None) -> Run:
    metrics = {name: value for name, value in run.metrics.items() if name not in TIMES}
    return replace(run, outcome=outcome, metrics=metrics, cause=None, diagnosis=diagnosis, fix_untried=False)
