"""The views of MLflow's UI that compare an experiment's runs without a click.

MLflow does not document their format, so a browser test guards it.
"""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from gdlab.analysis import looks
from gdlab.analysis.ranking import Board, Standing
from gdlab.records import names
from gdlab.records.identity import FOLD

MAIN = "gdlab"
"""The key of the view that the link opens, and the start of the others' keys."""
MAIN_TAG, MENU_TAGS = names.SHARED_VIEW.format(MAIN), names.SHARED_VIEW.format(f"{MAIN}-")
_NAME_COLUMN = "attributes.`Run Name`"
_MOST_PARAMS, _MOST_BOARDS = 8, 12
SETTINGS = f"tags.`{names.ROW}` = 'setting'"
ORDER = f"tags.`{names.RANK}`"
_CURRENT = f"tags.`{names.CURRENT}` = 'true'"
_EPOCH_AXIS = {"xAxisKey": "metric", "selectedXAxisMetricKey": names.EPOCH, "lineSmoothness": 0}

View = dict[str, Any]


def view_tags(boards: Sequence[Board], thetas: Sequence[str]) -> dict[str, str]:
    """The main view, and those in the menu "Views". `thetas` are the keys of the θ that get a column."""
    main = _view(boards, SETTINGS, thetas)
    went_wrong = " AND ".join(f"tags.`{names.OUTCOME}` != '{end}'" for end in ("converged", "not_converged"))
    menu = {
        "Every seed": _each_run(boards, _CURRENT),
        "Diverged and failed": _each_run(boards, f"{_CURRENT} AND {went_wrong}", wild=True),
    }
    for number, (board, title) in enumerate(
        zip(boards[:_MOST_BOARDS], looks.short_titles(boards), strict=False), 1
    ):
        if title:
            condition = f"{SETTINGS} AND tags.`{names.BOARD}` LIKE '{number}: %'"
            menu[f"Only {title[:100]}"] = _view([board], condition, ())
    tags = {MAIN_TAG: json.dumps(main)}
    for index, (name, view) in enumerate({"Leaderboard": main, **menu}.items()):
        saved = {
            "name": name,
            "createdAt": 10**12 - index,
            "state": json.dumps(view),
        }  # The newest is on top.
        tags[f"{MENU_TAGS}{index}"] = json.dumps(saved)
    return tags


def _view(boards: Sequence[Board], condition: str, thetas: Sequence[str]) -> View:
    order = dict.fromkeys([boards[0].by, *names.MEDIANS])
    unfolded = [board for board in boards if not board.folds]
    medians = [names.FOLDS_MEAN, names.FOLDS_ERROR] if len(unfolded) < len(boards) else []
    medians += [
        names.MEDIANS[name] for name in order if _any_has(unfolded if name == "val_cost" else boards, name)
    ]
    columns = {
        **({f"tags.`{names.BOARD}`": 230} if len(boards) > 1 else {}),
        **{f"metrics.`{key}`": 150 for key in medians},
        f"tags.`{names.RESULT}`": 210,
        **{f"params.`{key}`": 140 for key in _varying(boards)},
        **{f"metrics.`{key}`": 150 for key in thetas},
    }
    return _table(condition, columns) | _charts(boards)


def _each_run(boards: Sequence[Board], condition: str, wild: bool = False) -> View:
    folds = [FOLD] if any(board.folds for board in boards) else []
    results = [name for name in ("epochs", "val_cost", _distance(boards)) if _any_has(boards, name)]
    columns = {
        **{f"metrics.`{names.METRICS[name]}`": 180 for name in results},
        **{f"tags.`{key}`": 150 for key in (names.OUTCOME, names.CAUSE)},
        **{f"params.`{key}`": 140 for key in [*_varying(boards), "seed", *folds]},
    }
    return _table(condition, columns) | _charts(boards, wild)


def _table(condition: str, columns: Mapping[str, int]) -> View:
    """`columns` have their widths."""
    return {
        "searchFilter": condition,
        "orderByKey": ORDER,
        "orderByAsc": True,
        "selectedColumns": list(columns),
        "columnOrder": [_NAME_COLUMN, *columns],
        "columnWidths": {_NAME_COLUMN: 270, **columns},
    }


def _charts(boards: Sequence[Board], wild: bool = False) -> View:
    """`wild` is for runs that diverge, which need another range."""
    drawn, curves = looks.charted(boards), _curves(boards)
    runs = [standing.runs[0] for standing in drawn]
    checks = [run.metrics.get("epochs_run", 0) * run.params.get("checks_per_epoch", 1) for run in runs]
    section = {"uuid": "curves", "name": "Convergence", "columns": min(len(curves), 2), "cardHeight": 400}
    return {
        "runsHiddenMode": "FIRST_10_RUNS",
        "isAccordionReordered": True,
        "globalLineChartConfig": _EPOCH_AXIS,
        "compareRunSections": [section | {"display": True, "isReordered": True}],
        "compareRunCharts": [
            {
                "uuid": name,
                "type": "LINE",
                "metricSectionId": section["uuid"],
                "metricKey": names.CURVES[name],
                "selectedMetricKeys": [names.CURVES[name]],
                "yAxisKey": "metric",
                "displayPoints": False,
                # On a linear axis, the early epochs and the quick runs would be squeezed against the edge.
                "xAxisScaleType": "log" if max(checks) > 30 and not wild else "linear",
                **_EPOCH_AXIS,
                **_y_axis(name, drawn, wild),
            }
            for name in curves
        ],
    }


def _curves(boards: Sequence[Board]) -> list[str]:
    """The one that decides comes first."""
    costs = [spread.median for board in boards if (spread := board.standings[0].spread("cost"))]
    if len(costs) > 1 and max(costs) > 10 * min(costs) and boards[0].by != "val_cost":
        return [_distance(boards)]  # Costs of unlike sizes would be flat lines.
    if boards[0].by == "val_cost":
        return ["val_cost", "cost", _distance(boards)]
    return [_distance(boards), "cost", *(["val_cost"] if _any_has(boards, "val_cost") else [])]


def _y_axis(name: str, drawn: Sequence[Standing], wild: bool) -> View:
    ends = [each.runs[0].metrics[name] for each in drawn if name in each.runs[0].metrics]
    low, high = min(ends, default=1), max(ends, default=1)
    # The axis ends soon after `tol`: rounding noise would flatten the rest, and MLflow labels 1e-7 as 0.
    floor = max(min(1e-6, *(each.params.get("tol") or 1 for each in drawn)) / 10, 1e-16)
    has_units = name.endswith("cost") and "dataset.name" in drawn[0].params
    limits = None
    if name == "val_cost" and low > 0 and not wild:  # What decides is where the curves end.
        limits = 0.8 * low, 1.5 * high
    elif 0 <= low < floor and not has_units and not wild:
        limits = floor, max(100, 2 * high)
    return {
        "scaleType": "linear" if low < 0 else "log",
        "range": {"yMin": math.log10(limits[0]), "yMax": math.log10(limits[1])} if limits else {},
    }


def _varying(boards: Sequence[Board]) -> Collection[str]:
    return list(dict.fromkeys(key for board in boards for key in board.labels.varying))[:_MOST_PARAMS]


def _distance(boards: Sequence[Board]) -> str:
    return "gap" if any(each.has_gap for board in boards for each in board.standings) else "gradient_norm"


def _any_has(boards: Sequence[Board], measure: str) -> bool:
    return any(measure in each.runs[0].metrics for board in boards for each in board.standings)
