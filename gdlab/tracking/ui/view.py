"""A saved view of MLflow's UI that compares an experiment's runs without a click.

MLflow does not document the format, so a browser test guards it.
"""

import json
import math
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

from gdlab.errors import InputError
from gdlab.records import names
from gdlab.records.entry import StoredRun
from gdlab.tracking.store import Store

_VIEW = "gdlab"
_NOT_CHARTED = ("diverged", "failed")
_EPOCHS, _GAP_CURVE = names.METRICS["epochs"], names.CURVES["gap"]
_CURVES = {
    _GAP_CURVE: "Gap to the optimum",
    names.CURVES["gradient_norm"]: "Norm of the gradient",
    names.CURVES["val_cost"]: "Validation cost",
}
_RESULTS = [names.METRICS[name] for name in ("epochs", "gap", "gradient_norm", "updates", "cost")]
_NAME_COLUMN = "attributes.`Run Name`"
_MOST_PARAMS = 8
_ROOM_FOR_GROUPS = 12_000  # Characters: MLflow takes 20,000 for the whole view.


def install_view(store: Store, experiment: str, ranking: Sequence[Collection[str]] = ()) -> str:
    """Save the view with the experiment, and return what to append to the UI's address to open it.

    `ranking` holds the run ids of each setting, best first. Without it, runs are sorted one by one:
    a lucky seed then lifts its setting, and an unlucky one may miss the first page and so the band.
    """
    runs = [run for run in store.runs(experiment) if run.tags.get(names.CURRENT) != "false"]
    if not runs:
        raise InputError(f"The experiment '{experiment}' holds no runs yet. Make some with `gdlab run`.")
    ranks = _tag_ranks(store, runs, ranking)
    runs.sort(key=lambda run: (ranks.get(run.id, math.inf), run.metrics.get(_EPOCHS, math.inf)))
    charted = [run for run in runs if run.tags.get(names.OUTCOME) not in _NOT_CHARTED]
    # Where every run went wrong, those runs say more than an empty page.
    runs, left_out = (charted, _NOT_CHARTED) if charted else (runs, ())
    view = _table(runs, left_out, ranked=bool(ranks)) | _groups(runs) | _charts(runs)
    store.tag_experiment(experiment, {names.SHARED_VIEW.format(_VIEW): json.dumps(view)})
    return (
        f"/#/experiments/{store.experiment_id(experiment)}/runs"
        f"?workflowType=machine_learning&viewStateShareKey={_VIEW}&compareRunsMode=CHART"
    )


def _tag_ranks(store: Store, runs: Sequence[StoredRun], ranking: Sequence[Collection[str]]) -> dict[str, int]:
    """Give each run its setting's place, as a tag that the UI can sort by."""
    tagged = {run.id: run.tags.get(names.RANK) for run in runs}
    for place, ids in enumerate(ranking, start=1):
        text = f"{place:06}"  # Tags sort as text.
        if changed := [run_id for run_id in ids if tagged.get(run_id, text) != text]:
            store.tag_runs(changed, {names.RANK: text})
    return {run_id: place for place, ids in enumerate(ranking, start=1) for run_id in ids}


def _table(runs: Sequence[StoredRun], left_out: Sequence[str], ranked: bool) -> dict[str, Any]:
    params = sorted({key for run in runs for key in run.params} - {"seed"})  # A group would average it.
    varying = [key for key in params if len({run.params.get(key) for run in runs}) > 1]
    varying.sort(key=lambda key: any(key not in run.params for run in runs))  # A rule's own come last.
    results = [f"metrics.`{key}`" for key in _logged(_RESULTS, runs)]
    conditions = [
        f"tags.`{names.CURRENT}` = 'true'",
        *(f"tags.`{names.OUTCOME}` != '{each}'" for each in left_out),
    ]
    columns = [*(f"params.`{key}`" for key in varying[:_MOST_PARAMS]), f"tags.`{names.OUTCOME}`", *results]
    return {
        "searchFilter": " AND ".join(conditions),
        "orderByKey": f"tags.`{names.RANK}`" if ranked else next(iter(results), "attributes.start_time"),
        "orderByAsc": True,
        "selectedColumns": columns,
        "columnOrder": [_NAME_COLUMN, *columns],
        "columnWidths": {_NAME_COLUMN: 320} | dict.fromkeys(results, 165),
    }


def _groups(runs: Sequence[StoredRun]) -> dict[str, Any]:
    """One folded row and one curve for the seeds of each setting. MLflow draws their range as a band."""
    settings = {(run.tags.get(names.LABEL), run.tags.get(names.SETTING)) for run in runs}
    if len(settings) == len(runs):
        return {"groupBy": None}  # Single runs keep their own colours.
    # Settings from different sweeps can share a label, and must not be averaged.
    tags = (
        [names.LABEL]
        if len({label for label, _ in settings}) == len(settings)
        else [names.LABEL, names.SETTING]
    )
    groups = dict.fromkeys(",".join(f"tag.{tag}.{run.tags.get(tag)}" for tag in tags) for run in runs)
    sizes = accumulate(len(json.dumps({group: False})) for group in groups)
    keys = [{"mode": "tag", "groupByData": tag} for tag in tags]
    return {
        "groupBy": {"aggregateFunction": "average", "groupByKeys": keys},
        "groupsExpanded": {
            group: False for group, size in zip(groups, sizes, strict=True) if size <= _ROOM_FOR_GROUPS
        },
    }


def _charts(runs: Sequence[StoredRun]) -> dict[str, Any]:
    lengths = [run.metrics.get(names.METRICS["epochs_run"], 0) for run in runs]
    # On a linear axis, a long run would squeeze the early epochs and the quick runs against the edge.
    epoch_scale = "log" if max(lengths) > min(500, 10 * max(min(lengths), 5)) else "linear"
    section = {"uuid": "curves", "name": "Convergence", "columns": 1, "cardHeight": 500}
    return {
        "runsHiddenMode": "FIRST_10_RUNS",
        "isAccordionReordered": True,
        "compareRunSections": [section | {"display": True, "isReordered": True}],
        "compareRunCharts": [
            {
                "uuid": key,
                "type": "LINE",
                "displayName": _CURVES[key],
                "metricSectionId": section["uuid"],
                "metricKey": key,
                "selectedMetricKeys": [key],
                "scaleType": "log",
                "xAxisScaleType": epoch_scale,
                "xAxisKey": "step",
                "yAxisKey": "metric",
                "lineSmoothness": 0,
                "displayPoints": False,
                "range": _gap_range(runs) if key == _GAP_CURVE else {},
            }
            for key in _logged(_CURVES, runs)
        ],
    }


def _gap_range(runs: Sequence[StoredRun]) -> dict[str, float]:
    """End the axis soon after `tol`: rounding noise would flatten the rest, and MLflow labels 1e-7 as 0."""
    tol = min(1e-6, *(float(run.params.get("tol", 1)) for run in runs))
    floor = max(tol / 10, 1e-16)
    ends = [run.metrics.get(_GAP_CURVE, 1) for run in runs]
    if min(ends) >= floor:
        return {}
    return {"yMin": math.log10(floor), "yMax": math.log10(max(100, 2 * max(ends)))}  # It takes both or none.


def _logged(keys: Collection[str], runs: Sequence[StoredRun]) -> list[str]:
    return [key for key in keys if any(key in run.metrics for run in runs)]
