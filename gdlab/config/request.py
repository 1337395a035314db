"""What a command asks for: its runs' configs, and how to go about them."""

import random
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

from gdlab.config import folders, grid, harness, walking
from gdlab.config.composer import Composer, Point, composer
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
MOST_AT_ONCE = 10_000
"""A grid of more points is composed up to that many at a time, as their turn comes."""
_FIRST_CHUNK = 1000
"""Small, so that the first runs start soon."""

Numbered = tuple[int, RunConfig]
"""A config, with the number of its point in the grid's own order."""


@dataclass(frozen=True)
class Draw:
    """A config drawn by lot."""

    config: RunConfig
    earlier: list[RunConfig]
    """Its neighbours that come before it in the grid, of which it may be a mere repeat."""


@dataclass(frozen=True)
class Request:
    harness: Harness
    outline: list[RunConfig]
    """All the configs or, of a large grid, a sample."""
    size: int
    """How many configs there are or, in a large grid, about how many."""
    chunks: Iterator[list[Numbered]]
    """All the configs."""
    draw: Callable[[int], list[Draw]] | None = None
    """Up to that many of a grid's points, each with one of its folds."""

    @classmethod
    def of(cls, configs: list[RunConfig], shared: Harness) -> Self:
        return cls(shared, configs, len(configs), iter([list(enumerate(configs))]))


@contextmanager
def open_sweep(overrides: Sequence[str], source: ConfigSource = USUAL) -> Iterator[Request]:
    with composer(source) as hydra:
        grids = grid.grids(hydra, overrides)
        if grid.size(grids) > MOST_AT_ONCE:
            yield _streamed(hydra, grids, source)
            return
        reader = _Reader(grid.points(hydra, grids), source, Parser())
    yield replace(Request.of(*reader.whole()), draw=partial(_draw, grids, source, reader))


def _streamed(hydra: Composer, grids: Sequence[grid.Grid], source: ConfigSource) -> Request:
    validate_size(grid.size(grids))
    sample = list(map(hydra.point, walking.sample(grids)))
    grid.validate_used(grids, sample)
    reader = _Reader(sample, source, Parser())
    outline, shared = reader.whole()
    per_point = len(outline) / len(sample)  # Folds make more, and a glob leaves some out.
    validate_size(size := round(grid.size(grids) * per_point))

    def chunks() -> Iterator[list[Numbered]]:
        configs = (
            (number, config)
            for number, assignments in walking.in_turn(grids)
            for config in reader.configs(hydra.point(assignments))
        )
        count = min(_FIRST_CHUNK, MOST_AT_ONCE)
        while chunk := list(islice(configs, count)):
            yield chunk
            count = min(2 * count, MOST_AT_ONCE)

    return Request(shared, outline, size, chunks(), partial(_draw, grids, source, reader))


def _draw(grids: Sequence[grid.Grid], source: ConfigSource, reader: "_Reader", count: int) -> list[Draw]:
    """The lots differ each time, since the runs of the last draw are stored, and would flatter this one."""
    lots, draws = random.Random(), []
    with composer(source) as hydra:
        for number in lots.sample(range(grid.size(grids)), min(count, grid.size(grids))):
            own, *earlier = (
                reader.configs(hydra.point(each)) for each in walking.with_earlier(grids, number)
            )
            if own:
                draws.append(Draw(lots.choice(own), [each for folds in earlier for each in folds]))
    return draws


def compose_points(overrides: Sequence[str], source: ConfigSource = USUAL, *, sweep: bool) -> list[Point]:
    with composer(source) as hydra:
        if sweep:
            return grid.points(hydra, grid.grids(hydra, overrides))
        return [grid.single_point(hydra, overrides)]


def parse_points(
    points: Sequence[Point], source: ConfigSource = USUAL, parser: Parser | None = None
) -> tuple[list[RunConfig], Harness]:
    return _Reader(points, source, parser or Parser()).whole()


class _Reader:
    """Makes configs of these points, and of others from the same sweep."""

    def __init__(self, points: Sequence[Point], source: ConfigSource, parser: Parser) -> None:
        self._points, self._first, self._source, self._parser = points, points[0].tree, source, parser
        self._shared, self._files = Harness.parse(self._first), folders.files_digest(source)
        self._mixed = any(parser.is_regression(point.tree) for point in points)
        self._unsuited: Unsuited | None = None

    def whole(self) -> tuple[list[RunConfig], Harness]:
        validate_size(sum(len(_folds(point, self._parser)) for point in self._points))
        configs = [config for point in self._points for config in self.configs(point)]
        if self._unsuited and not configs:
            raise self._unsuited
        subjects = "+".join(sorted({subject_name(config.params) for config in configs}))
        chosen = self._first["experiment"]
        file = chosen and folders.config_files(self._source).get(f"experiment/{chosen}")
        name, question = self._shared.experiment or subjects[:200], folders.description(file) if file else ""
        return configs, replace(self._shared, experiment=name, question=question)

    def configs(self, point: Point) -> list[RunConfig]:
        """One for each fold. None for an optimizer that a glob took in, and that does not suit the rest."""
        for key in harness.KEYS:
            if point.tree[key] != self._first[key]:
                raise InputError(f"{key} must be the same for every run of a sweep.")
        try:
            return list(map(self._config, _folds(point, self._parser)))
        except Unsuited as error:
            if not _is_globbed(point):
                raise
            self._unsuited = error
            return []

    def _config(self, point: Point) -> RunConfig:
        usable = point if self._parser.is_regression(point.tree) else without_data(point, self._mixed)
        texts = [o.text(value) for o, value in usable.assignments if not o.key.startswith(_LOCAL_KEYS)]
        command = run_command(texts, self._source)
        version = None if folders.calls_resolver(command) else self._files
        return self._parser.parse(usable.tree, usable.concealed, command, version)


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
