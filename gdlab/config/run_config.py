"""The config of one run, typed and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, NamedTuple

import orjson

from gdlab.config import environment, harness
from gdlab.config.keys import flatten
from gdlab.config.secrets import Secrets, scrub
from gdlab.core.descent.settings import DEFAULTS, Settings, refuse_row_settings
from gdlab.core.problems.function import Objective, parse_objective
from gdlab.core.problems.loss import Loss
from gdlab.data import DatasetConfig
from gdlab.errors import InputError, unknown
from gdlab.plugins import code
from gdlab.records.values import for_json

_KEYS = ("dataset", "objective", *DEFAULTS)
_KNOWN = {*_KEYS, *harness.KEYS}


class StoredStart(NamedTuple):
    """The run that `init=run:RUN` names, and its store."""

    run: str
    uri: str | None


@dataclass(frozen=True, slots=True)
class RunConfig:
    tree: Mapping[str, Any]
    """What is recorded: plain data, without the harness's keys."""
    params: Mapping[str, Any]
    """The same with dotted keys."""
    subject: DatasetConfig | Objective
    loss: Loss | None
    """None for a plain function."""
    settings: Settings
    command: str = ""
    """The command line that makes this run."""
    config_files: str | None = None
    """A digest of the YAML files that it was composed with, if they alone decide what the command gives."""
    concealed: Mapping[tuple[str, str], Any] = field(default_factory=dict, repr=False)
    """By group and argument, the values from the environment for which `tree` has their interpolations."""
    secrets: Secrets = field(default_factory=dict, repr=False)
    stored_start: StoredStart | None = field(default=None, repr=False)
    """Until the data is loaded, `settings.init` is zeros in its place."""

    def without_secrets(self, text: str) -> str:
        return scrub(text, self.secrets)


class Parser:
    """It imports each of the user's functions once, so use a new one for each command."""

    def __init__(self) -> None:
        self._load = cache(code.load)
        self._objectives: dict[str, Objective | Loss] = {}
        self._datasets: dict[str, DatasetConfig] = {}

    def objective(self, tree: Mapping[str, Any]) -> Objective | Loss:
        if (key := repr(node := tree.get("objective", "least_squares"))) not in self._objectives:
            self._objectives[key] = parse_objective(self._with_numbers(node), self._load)
        return self._objectives[key]

    def _with_numbers(self, node: Any) -> Any:
        """The environment gives text, and only an objective's code tells that it is a loss, taking none."""
        own = foreign_code({"objective": node})
        if not own or "loss" not in vars(self._load(own[0]).function):
            return node
        return node | {
            key: environment.as_typed(value)
            for key, value in node.items()
            if isinstance(value, str) and key not in ("name", "function")
        }

    def is_regression(self, tree: Mapping[str, Any]) -> bool:
        return isinstance(self.objective(tree), Loss)

    def parse(
        self,
        given: Mapping[str, Any],
        concealed: environment.Concealed,
        command: str = "",
        config_files: str | None = None,
    ) -> RunConfig:
        for key in given.keys() - _KNOWN:
            raise unknown("key", key, _KNOWN)
        objective = self.objective(given)
        tree = recorded_keys(given, isinstance(objective, Loss))
        own, start = {key: tree[key] for key in DEFAULTS if key in tree}, None
        if isinstance(init := own.get("init"), str) and init.startswith("run:"):
            start = StoredStart(own.pop("init").removeprefix("run:"), given.get("tracking", {}).get("uri"))
        settings = Settings.parse(own, self._load)
        for key in ("batch_size", "epochs", "patience", "checks_per_epoch", "seed"):
            if isinstance(tree.get(key), float):  # 1e5 is typed as a float.
                tree[key] = getattr(settings, key)

        subject: DatasetConfig | Objective
        if isinstance(objective, Loss):
            subject, loss = self._dataset(tree, objective), objective
        else:
            subject, loss = objective, None
            refuse_row_settings(settings, objective.name)
        recorded = for_json(environment.as_recorded(tree, concealed))
        config = RunConfig(
            recorded, flatten(recorded), subject, loss, settings, command, config_files, stored_start=start
        )
        _validate_storable(config.params)
        if not concealed:
            return config
        values = {(group, name): tree[group][name] for group, name in concealed if group in tree}
        return replace(config, concealed=values, secrets=environment.secrets(tree, concealed))

    def _dataset(self, tree: dict[str, Any], loss: Loss) -> DatasetConfig:
        if not isinstance(tree.get("dataset"), dict):
            raise InputError("The config names no dataset.")
        if loss.target == "classes":  # It changes y, so it is recorded as part of the dataset.
            tree["dataset"] = tree["dataset"] | {"classes": True}
        if (key := repr(tree["dataset"])) not in self._datasets:
            self._datasets[key] = DatasetConfig.parse(tree["dataset"])
        return self._datasets[key]


def _validate_storable(params: Mapping[str, Any]) -> None:
    try:
        orjson.dumps(params)
    except orjson.JSONEncodeError as error:
        if len(params) > 1:
            for key, value in params.items():
                _validate_storable({key: value})
        key, value = next(iter(params.items()))
        cause = "is not valid UTF-8. Rename it" if "UTF-8" in str(error) else "is too large for 64 bits"
        raise InputError(f"{key} cannot be recorded: {value!a:.200} {cause}.") from None


def recorded_keys(tree: Mapping[str, Any], regression: bool) -> dict[str, Any]:
    """Those that can affect the result."""
    return {key: tree[key] for key in _KEYS if key in tree and (key != "dataset" or regression)}


def foreign_code(tree: Mapping[str, Any]) -> list[str]:
    """The functions named in a config that are not gdlab's own."""
    named = (node.get("function") for node in tree.values() if isinstance(node, dict))
    return [
        str(reference)
        for reference in named
        if reference is not None and not code.is_built_in(str(reference))
    ]
