"""From a command's overrides and an experiment's grids to the points of a sweep."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

from hydra.core.override_parser.types import Glob

from gdlab.config import harness, hydra_keys, overrides
from gdlab.config.composer import Assignment, Composer, Point
from gdlab.config.folders import GROUPS
from gdlab.config.keys import flatten
from gdlab.config.overrides import Interval, Override
from gdlab.errors import InputError, unknown

Grid = list[Override]


def single_point(composer: Composer, texts: Sequence[str]) -> Point:
    """As in any Hydra app, a single run leaves an experiment's grid aside."""
    given = _parsed(composer, texts)
    for override in given:
        if override.swept:
            raise InputError(
                f"{override.key} has several values. Use `gdlab sweep`, or write a list as [a,b]."
            )
    return points(composer, [given])[0]


def first_point(composer: Composer, texts: Sequence[str]) -> Point:
    def first(override: Override) -> Override:
        values = override.values
        return replace(
            override, values=[values.low] if isinstance(values, Interval) else override.choices[:1]
        )

    return points(composer, [[first(override) for override in grids(composer, texts)[0]]])[0]


def grids(composer: Composer, texts: Sequence[str]) -> list[Grid]:
    """Each of the experiment's grids, with the command's overrides winning over its keys."""
    given = _parsed(composer, texts)
    chosen = [override for override in given if override.key == "experiment"][-1:]
    if chosen and chosen[0].swept:
        raise InputError("A sweep takes one experiment. To join grids, list them under `grids` in one file.")
    groups = [(override, override.choices[0]) for override in given if composer.is_group(override)]
    taken = {override.key for override in given}
    result = []
    for grid in composer.composed(groups).grids:
        own = _parsed(
            composer, [f"{key}={overrides.as_sweep(key, value)}" for key, value in flatten(grid).items()]
        )
        result.append(
            [replace(override, from_grid=True) for override in own if override.key not in taken] + given
        )
    return result


def size(all_grids: Sequence[Grid]) -> int:
    return sum(prod(len(override.choices) for override in grid) for grid in all_grids)


def points(composer: Composer, all_grids: Sequence[Grid]) -> list[Point]:
    overrides.validate_size(size(all_grids))
    assignments = (
        list(zip(grid, values, strict=True))
        for grid in all_grids
        for values in product(*(override.choices for override in grid))
    )
    found = [composer.point(each) for each in assignments]
    validate_used(all_grids, found)
    return found


def validate_used(all_grids: Sequence[Grid], found: Sequence[Point]) -> None:
    """A key such as optimizer.beta may be missing from some points of a sweep, but not from all."""
    used = {override.key for point in found for override, _ in point.assignments}
    for grid in all_grids:
        for index, override in enumerate(grid):
            # In `schedule=step schedule.every=2 schedule=constant`, the setting goes with its schedule.
            group = override.key.partition(".")[0]
            replaced = any(later.key == group for later in grid[index + 1 :])
            if override.key not in used and not (replaced and any(o.key == group for o in grid[:index])):
                harness.validate_complete(found[0].tree)
                raise _unknown_key(override.key, found[0])


def _unknown_key(key: str, point: Point) -> InputError:
    known = [
        name for name in (*flatten(point.tree), *point.tree) if not name.endswith((".name", ".function"))
    ]
    if nested := [name for name in known if name.endswith(f".{key}")]:
        return InputError(f"Unknown key '{key}'. Did you mean '{nested[0]}'?")
    group = key.partition(".")[0]
    if isinstance(node := point.tree.get(group), dict) and "name" in node:
        if key == "dataset.path":
            return InputError("dataset.path goes with dataset=file: add that.")
        own = [name for name in known if name.startswith(f"{group}.")]
        return unknown(f"key for {group}={node['name']}:", key, own)
    return unknown("key", key, known)


def _parsed(composer: Composer, texts: Sequence[str]) -> Grid:
    parsed = [each for text in texts for each in _without_hydra(overrides.parse(text))]
    keys = {override.key for override in parsed}
    for index, override in enumerate(parsed):
        group = override.key.removesuffix(".name")
        if group != override.key and group in GROUPS and f"{group}.function" not in keys:
            parsed[index] = override = Override(group, override.values)  # MLflow shows the choice this way.
        if isinstance(override.values, Glob):
            matches = override.values.filter(composer.options(override.key))
            if not matches:
                raise InputError(f"The glob for {override.key} matches nothing.")
            parsed[index] = replace(override, values=matches, globbed=True)
    return parsed


def _without_hydra(override: Override) -> Grid:
    if not re.match(r"hydra[./]", override.key):
        return [override]
    if override.swept:
        raise hydra_keys.refused(override.key)
    equivalent = hydra_keys.equivalent(override.key, override.choices[0])
    return [Override(key, [value]) for key, value in equivalent.items()]


def assign(key: str, value: Any) -> Assignment:
    return Override(key, [value]), value
