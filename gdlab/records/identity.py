"""What makes two runs the same.

A *setting* is the config as the user means it, without the seed and the dataset: a leaderboard's row.
A *problem* is the data's numbers, the objective and `l2`: a leaderboard.
A *run* is a setting, a problem, a seed and what the code computes: what is reused. Its digest is its *key*.

All take `params`, a config with dotted keys, so that they serve stored runs as well as new ones.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gdlab.core.descent.settings import DEFAULTS, auto_epochs
from gdlab.digests import digest, value_digest

Params = Mapping[str, Any]

SYNTHETIC = "gdlab.data.builtin:synthetic"
FOLD = "dataset.fold"
SPARSE = "dataset.sparse"
"""A run records true here if its data was sparse, whatever was asked. Any other value, or none, is dense."""
LATER_KEYS = {
    SPARSE: "auto",
    "dataset.positive": None,
    "dataset.response": "real",
    "dataset.ddof": 0,
    "dataset.folds": 0,
    FOLD: None,
}
"""Earlier runs lack these keys, so with these values they must not count."""
_MODEL_KEYS = ("features", "exclude", "categorical", "degree", "intercept", "sparse")


def setting_id(params: Params, m: int, nonzeros: int = 0) -> str:
    """Configs that differ only in ways that cannot matter on m rows are one setting."""
    config = {**DEFAULTS, **params}
    batch_size = m if config["batch_size"] == "full" else min(config["batch_size"], m)
    noisy, has_data = batch_size < m, "dataset.name" in params
    quadratic = params.get("objective.name", params.get("objective")) in (None, "least_squares")
    alpha, scale = config["alpha"], config["alpha_scale"]
    init = config["init"] if isinstance(config["init"], str | list) else [config["init"]]
    meant = {
        "optimizer": _chosen(params, "optimizer"),
        "schedule": _chosen(params, "schedule"),
        "batch_size": batch_size if noisy else "full",
        "alpha": [alpha, scale] if alpha == "auto" else alpha * scale,
        "epochs": "auto"
        if config["epochs"] == auto_epochs(m, noisy, quadratic, nonzeros)
        else config["epochs"],
        "tol": config["tol"] and [config["tol"], config["patience"]],
        "checks_per_epoch": min(config["checks_per_epoch"], -(-m // batch_size)),
        "shuffle": noisy and config["shuffle"],
        "init": init if any(init) else "zeros",
        "average": config["average"],
        "engine": has_data and config["engine"],
        "normalize": has_data and config.get("dataset.normalize", True),
    }
    if config.get("schedule.function") == "gdlab.core.schedules:inverse_time" and config.get("schedule.c1"):
        del meant["alpha"]
    if meant["normalize"] and (scaling := _scaling(config)):
        meant[scaling] = 1
    return _digest(meant)


def config_id(params: Params) -> str:
    """The same for all seeds and folds of one config."""
    return _digest({key: value for key, value in params.items() if key not in ("seed", FOLD)})


def regression_id(params: Params, data_version: str, loss: str = "") -> str:
    """Normalising changes the problem only through the penalty."""
    l2, normalize = float(params.get("l2", 0)), params.get("dataset.normalize", True)
    scaled = bool(l2) and normalize
    identity = (data_version, params.get("dataset.intercept", True), l2, scaled)
    return digest((repr(identity) + loss + (_scaling(params) if scaled else "")).encode())


def model_id(params: Params) -> str:
    """What stands for the problem where folds are pooled, since each fold has a problem of its own."""
    return regression_id(params, dataset_id({**params, FOLD: None, SPARSE: False}))


def loss_id(code_digest: str, values: Params) -> str:
    """For any loss but least squares. `values` are its hyperparameters as they turned out."""
    return _digest([code_digest, dict(values)])


def function_id(params: Params, size: int, code_version: str | None) -> str:
    """A built-in function has no version of its own."""
    return _digest([_chosen(params, "objective"), size, code_version])


def dataset_id(params: Params) -> str:
    """The same for one dataset as configured, whatever its file or function holds at the time."""
    return _digest(_dataset(params))


def generated_split_id(params: Params, held_out: int) -> str:
    """The same for all models that are fitted to one function's data and hold out the same rows or folds."""
    shared = {key: value for key, value in _dataset(params).items() if key not in (*_MODEL_KEYS, "fold")}
    return _digest([shared, None if params.get(FOLD) else held_out])  # Folds differ in size.


def synthetic_version(params: Params) -> str:
    """Its last bits depend on the processor, so it counts by how it is drawn."""
    return _digest(
        {
            key: value
            for key, value in _dataset(params).items()
            if key not in ("intercept", "missing", "sparse")
        }
    )


def function_name(reference: str) -> str:
    """One spelling for `./rules/mine.py:lion` and `rules.mine:lion`."""
    place, _, name = reference.rpartition(":")
    if place.endswith(".py"):
        place = portable_path(place).removesuffix(".py").replace("/", ".")
    return f"{place}:{name}"


def portable_path(path: str | Path) -> str:
    """Relative where it lies under the working directory, so that the project's folder may move."""
    whole, here = Path(os.path.abspath(Path(path).expanduser())), Path.cwd()  # noqa: PTH100 - keeps links
    return (whole.relative_to(here) if whole.is_relative_to(here) else whole).as_posix()


def _scaling(params: Params) -> str:
    """How normalising differs from the usual, if it does."""
    if params.get(SPARSE) is True:
        return "sparse"
    return "ddof" if params.get("dataset.ddof") else ""


def _chosen(params: Params, group: str) -> dict[str, Any]:
    """The group's function and its hyperparameters. What the option is called does not count."""
    values = {key.partition(".")[2]: value for key, value in params.items() if key.startswith(f"{group}.")}
    if values.get("function"):
        values["function"] = function_name(str(values["function"]))
        values.pop("name", None)
    return values


def _dataset(params: Params) -> dict[str, Any]:
    values = _chosen(
        {key: value for key, value in params.items() if value != LATER_KEYS.get(key, ...)}, "dataset"
    )
    values.pop("normalize", None)
    values.pop("ddof", None)
    if values.get("sparse") is not True:
        values.pop("sparse", None)
    if values.get("path"):
        values["path"] = portable_path(str(values["path"]))
        values.pop("name", None)
        # Stored runs lack these keys.
        values = {key: value for key, value in values.items() if value or key not in ("comments", "totals")}
    draws_data = "function" in values and not values["function"].endswith(
        ("builtin:portland", "builtin:diabetes", "builtin:breast_cancer")
    )
    if not (values.get("validation") or values.get("folds") or draws_data):
        values.pop("seed", None)
    return values


def _digest(value: Any) -> str:
    return value_digest(_whole_as_int(value))


def _whole_as_int(value: Any) -> Any:
    """So that 1e3 and 1000 are the same."""
    if type(value) is dict:
        return {key: _whole_as_int(item) for key, item in value.items()}
    if type(value) is list:
        return [_whole_as_int(item) for item in value]
    return int(value) if type(value) is float and value.is_integer() else value
