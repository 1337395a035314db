"""What a command asks for: its runs' configs, and how to go about them."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gdlab.config import folders, grid, harness
from gdlab.config.composer import Point, composer
from gdlab.config.folders import USUAL, ConfigSource
from gdlab.config.harness import Harness
from gdlab.config.overrides import Override, validate_size
from gdlab.config.run_config import Parser, RunConfig
from gdlab.core.descent.settings import DEFAULTS, ROW_KEYS
from gdlab.core.methods import Unsuited
from gdlab.data.config import validate_folds
from gdlab.errors import InputError
from gdlab.records.labels import subject_name

_LOCAL_KEYS = ("tracking", "parallel", "tune", "reuse", "plots")
"""They concern only this machine, and one is an address that may hold a password."""


def compose_points(overrides: Sequence[str], source: ConfigSource = USUAL, *, sweep: bool) -> list[Point]:
    with composer(source) as hydra:
        if sweep:
            return grid.points(hydra, grid.grids(hydra, overrides))
        return [grid.single_point(hydra, overrides)]


def parse_points(
    points: Sequence[Point], source: ConfigSource = USUAL, parser: Parser | None = None
) -> tuple[list[RunConfig], Harness]:
    first, parser = points[0].tree, parser or Parser()
    shared = Harness.parse(first)
    for point in points:
        for key in harness.KEYS:
            if point.tree[key] != first[key]:
                raise InputError(f"{key} must be the same for every run of a sweep.")
    points = [each for point in points for each in _folds(point, parser)]
    validate_size(len(points))
    files, mixed = folders.files_digest(source), any(parser.is_regression(point.tree) for point in points)
    configs = []
    for point in points:
        usable = point if parser.is_regression(point.tree) else without_data(point, mixed)
        texts = [o.text(value) for o, value in usable.assignments if not o.key.startswith(_LOCAL_KEYS)]
        command = run_command(texts, source)
        version = None if folders.calls_resolver(command) else files
        try:
            configs.append(parser.parse(usable.tree, usable.concealed, command, version))
        except Unsuited:
            if not _is_globbed(point) or (point is points[-1] and not configs):
                raise
    name = shared.experiment or "+".join(sorted({subject_name(config.params) for config in configs}))[:200]
    file = first["experiment"] and folders.config_files(source).get(f"experiment/{first['experiment']}")
    return configs, replace(shared, experiment=name, question=folders.description(file) if file else "")


def _folds(point: Point, parser: Parser) -> list[Point]:
    """A point for each fold, unless it names one or has none."""
    dataset = point.tree.get("dataset")
    if not isinstance(dataset, dict) or not parser.is_regression(point.tree):
        return [point]
    folds, named = validate_folds(dataset.get("folds"), dataset.get("fold"))
    if named or not folds:
        return [point]
    return [
        replace(
            point,
            tree=point.tree | {"dataset": dataset | {"fold": fold}},
            assignments=(*point.assignments, grid.assign("dataset.fold", fold)),
        )
        for fold in range(1, folds + 1)
    ]


def _is_globbed(point: Point) -> bool:
    """`optimizer=glob(*)` asks for those that suit the other settings."""
    return any(override.globbed and override.key == "optimizer" for override, _ in point.assignments)


def run_command(overrides: Sequence[str], source: ConfigSource) -> str:
    return shlex.join(["gdlab", "run", *source.options, *overrides])


def overlooks_grid(point: Point) -> bool:
    """Whether a single run names an experiment with a grid, but no point of it."""
    return point.has_grid and all(override.key.startswith(harness.KEYS) for override, _ in point.assignments)


def is_about_data(key: str) -> bool:
    return key.partition(".")[0] == "dataset"


def without_data(point: Point, mixed: bool) -> Point:
    """A plain function has no rows. In a `mixed` sweep, the keys about them apply to the other points."""
    keys = [override.key for override, _ in point.assignments]
    if not mixed and (
        any(map(is_about_data, keys)) or (point.experiment_sets_data and "objective" not in keys)
    ):
        raise InputError(
            "A dataset goes with a loss, such as least_squares, not with a plain function of θ. Leave it out."
        )
    # `optimizer=glob(*)` takes in sgd and minibatch, which were not asked for by name.
    idle = ROW_KEYS if mixed else ["batch_size"] if _is_globbed(point) and "batch_size" not in keys else []
    unused: dict[str, Any] = {key: DEFAULTS[key] for key in idle if point.tree.get(key) != DEFAULTS[key]}
    kept = [
        item for item in point.assignments if not is_about_data(item[0].key) and item[0].key not in unused
    ]
    undone = [(Override(key, [value]), value) for key, value in unused.items()]
    return replace(point, tree=point.tree | unused, assignments=(*kept, *undone))
