"""A command that composes a stored run's config, although YAML files may have been edited since."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from gdlab.config import environment, folders, grid, request, run_config
from gdlab.config.composer import Composer
from gdlab.config.keys import flatten, nest
from gdlab.config.overrides import Override, spelled
from gdlab.core.descent.settings import DEFAULTS
from gdlab.errors import InputError
from gdlab.records.identity import LATER_KEYS
from gdlab.records.run import Run
from gdlab.records.values import for_json, from_json


def pinned_overrides(hydra: Composer, stored: Sequence[str], run: Run) -> list[str] | None:
    """The stored overrides and one more for each value that they no longer give. None if that fails."""
    wanted = {key: value for key, value in DEFAULTS.items() if key not in folders.GROUPS} | dict(run.params)
    wanted.pop("dataset.classes", None)  # It follows from the loss.
    tree, regression = nest(wanted), "dataset.name" in wanted
    concealed = {f"{group}.{name}" for group, name in environment.concealed_in(tree, tree)}
    # In a record, only what goes to its own code is resolved.
    if any(
        "${" in repr(value) and ".".join(key.split(".")[:2]) not in concealed for key, value in wanted.items()
    ):
        return None
    options = {group: wanted[f"{group}.name"] for group in folders.GROUPS if f"{group}.name" in wanted}
    afresh = [
        f"{key}={spelled(name)}" for key, name in (options | {"tracking.experiment": run.experiment}).items()
    ]
    for start in ([text for text in stored if "${" not in text], afresh):
        with suppress(InputError):
            texts = start + _corrections(_composed(hydra, start, regression), wanted)
            if not _corrections(_composed(hydra, texts, regression), wanted):
                return texts
    return None


def _composed(hydra: Composer, texts: Sequence[str], regression: bool) -> dict[str, Any]:
    point = grid.single_point(hydra, texts)
    if not regression:
        point = request.without_data(point, mixed=False)
    return flatten(
        for_json(environment.as_recorded(run_config.recorded_keys(point.tree, regression), point.concealed))
    )


def _corrections(found: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    added = [key for key in found if key not in wanted and found[key] != LATER_KEYS.get(key, ...)]
    return [f"~{key}" for key in added] + [
        Override(key, [], "" if key in found else "+").text(from_json(value))
        for key, value in wanted.items()
        if found.get(key, DEFAULTS.get(key, ...)) != value
    ]
