"""A saved view of MLflow's UI that compares an experiment's runs without a click.

MLflow does not document the format, so a browser test guards it.
"""

import json
import math
from collections.abc import Sequence
from typing import Any

from gdlab.errors import InputError
from gdlab.tracking.store import Store, StoredRun

_VIEW = "gdlab"
_CURRENT, _OUTCOME, _SETTING = "gdlab.current", "gdlab.outcome", "gdlab.config"
_NOT_CHARTED = ("diverged", "failed")
_MOST_PARAMS = 8
_MOST_DECADES = 16


def install_view(store: Store, experiment: str) -> str:
    """Save the view with the experiment, and return what to append to the UI's address to open it."""
    runs = [run for run in store.runs(experiment) if run.tags.get(_CURRENT) != "false"]
    if not runs:
        raise InputError(f"The experiment '{experiment}' holds no runs yet. Make some with `gdlab run`.")
    charted = [run for run in runs if run.tags.get(_OUTCOME) not in _NOT_CHARTED]
    view = _view(charted, _NOT_CHARTED) if charted else _view(runs, ())
    store.tag_experiment(experiment, {f"mlflow.sharedViewState.{_VIEW}": json.dumps(view)})
    return (
        f"/#/experiments/{store.experiment_id(experiment)}/runs"
        f"?workflowType=machine_learning&viewStateShareKey={_VIEW}&compareRunsMode=CHART"
    )


def _view(runs: Sequence[StoredRun], left_out: Sequence[str]) -> dict[str, Any]:
    metrics = {key for run in runs for key in run.metrics}
    measure = "gradient_norm" if "curve/gradient_norm" in metrics and "curve/gap" not in metrics else "gap"
    results = ["convergence/epochs", f"final/{measure}", "convergence/updates", "convergence/seconds"]
    results = [key for key in [*results, "final/epochs", "final/theta_error"] if key in metrics]
    conditions = [f"tags.`{_CURRENT}` = 'true'", *(f"tags.`{_OUTCOME}` != '{each}'" for each in left_out)]
    seeded = len({run.tags.get(_SETTING) for run in runs}) < len(runs)
    by_setting = {"aggregateFunction": "average", "groupByKeys": [{"mode": "tag", "groupByData": _SETTING}]}
    return {
        "searchFilter": " AND ".join(conditions),
        "orderByKey": f"metrics.`{results[0]}`" if results else "attributes.start_time",
        "orderByAsc": True,
        "selectedColumns": [
            *(f"params.`{key}`" for key in _varying_params(runs)),
            *(f"metrics.`{key}`" for key in results),
            f"tags.`{_OUTCOME}`",
        ],
        "runsHiddenMode": "FIRST_10_RUNS",
        "groupBy": by_setting if seeded else None,
        "isAccordionReordered": True,
        "compareRunSections": [
            {
                "uuid": "curves",
                "name": "Convergence",
                "display": True,
                "isReordered": True,
                "columns": 1,
                "cardHeight": 520,
            }
        ],
        "compareRunCharts": [_curve_chart(f"curve/{measure}", "Gap to the optimum", runs)],
    }


def _varying_params(runs: Sequence[StoredRun]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.params)
    return [key for key in keys if len({run.params.get(key) for run in runs}) > 1][:_MOST_PARAMS]


def _curve_chart(key: str, title: str, runs: Sequence[StoredRun]) -> dict[str, Any]:
    return {
        "uuid": key,
        "type": "LINE",
        "displayName": title,
        "metricSectionId": "curves",
        "metricKey": key,
        "selectedMetricKeys": [key],
        "scaleType": "log",
        "xAxisScaleType": "linear",
        "xAxisKey": "step",
        "yAxisKey": "metric",
        "lineSmoothness": 0,
        "range": {},
    }
