"""The config of one run, typed and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import orjson

from gdlab.config import environment, harness
from gdlab.config.keys import flatten
from gdlab.core.descent.settings import DEFAULTS, Settings, refuse_row_settings
from gdlab.core.problems.function import Objective
from gdlab.data import DatasetConfig
from gdlab.errors import InputError, unknown
from gdlab.plugins import code
from gdlab.records.values import for_json

LEAST_SQUARES = {"name": "least_squares"}
_KEYS = ("dataset", "objective", *DEFAULTS)
_KNOWN = {*_KEYS, *harness.KEYS}


@dataclass(frozen=True, slots=True)
class RunConfig:
    tree: Mapping[str, Any]
    """What is recorded: plain data, without the harness's keys."""
    params: Mapping[str, Any]
    """The same with dotted keys."""
    subject: DatasetConfig | Objective
    settings: Settings
    command: str = ""
    """The command line that makes this run."""
    config_files: str | None = None
    """A digest of the YAML files that it was composed with, if they alone decide what the command gives."""
    concealed: Mapping[tuple[str, str], Any] = field(default_factory=dict, repr=False)
    """By group and argument, the values from the environment for which `tree` has their interpolations."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)

    def without_secrets(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, self.secrets[secret])
        return text


class Parser:
    """It imports each of the user's functions once, so use a new one for each command."""

    def __init__(self) -> None:
        self._load = cache(code.load)
        self._subjects: dict[str, DatasetConfig | Objective] = {}

    def parse(
        self,
        given: Mapping[str, Any],
        concealed: environment.Concealed,
        command: str = "",
        config_files: str | None = None,
    ) -> RunConfig:
        for key in given.keys() - _KNOWN:
            raise unknown("key", key, _KNOWN)
        tree = recorded_keys(given)
        settings = Settings.parse({key: tree[key] for key in DEFAULTS if key in tree}, self._load)
        for key in ("batch_size", "epochs", "patience", "checks_per_epoch", "seed"):
            if isinstance(tree.get(key), float):  # 1e5 is typed as a float.
                tree[key] = getattr(settings, key)

        regression = is_regression(tree)
        node = tree.get("dataset") if regression else tree["objective"]
        if regression and not isinstance(node, dict):
            raise InputError("The config names no dataset.")
        if (key := repr(node)) not in self._subjects:
            self._subjects[key] = (
                DatasetConfig.parse(tree["dataset"]) if regression else Objective.parse(node, self._load)
            )
        if not regression:
            refuse_row_settings(settings, self._subjects[key].name)
        recorded = for_json(environment.as_recorded(tree, concealed))
        config = RunConfig(recorded, flatten(recorded), self._subjects[key], settings, command, config_files)
        _validate_storable(config.params)
        if not concealed:
            return config
        values = {(group, name): tree[group][name] for group, name in concealed if group in tree}
        return replace(config, concealed=values, secrets=environment.secrets(tree, concealed))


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


def is_regression(tree: Mapping[str, Any]) -> bool:
    return tree.get("objective", LEAST_SQUARES) in (LEAST_SQUARES, "least_squares")


def recorded_keys(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Those that can affect the result."""
    return {key: tree[key] for key in _KEYS if key in tree and (key != "dataset" or is_regression(tree))}


def foreign_code(tree: Mapping[str, Any]) -> list[str]:
    """The functions named in a config that are not gdlab's own."""
    named = (node.get("function") for node in tree.values() if isinstance(node, dict))
    return [
        str(reference)
        for reference in named
        if reference is not None and not code.is_built_in(str(reference))
    ]
