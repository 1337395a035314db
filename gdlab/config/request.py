"""What a command asks for: its runs' configs, and how to go about them."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gdlab.config import grid, harness
from gdlab.config.composer import Point, composer
from gdlab.config.harness import Harness
from gdlab.config.run_config import Parser, RunConfig
from gdlab.errors import InputError


@dataclass(frozen=True)
class Request:
    configs: list[RunConfig]
    harness: Harness

    @property
    def experiment(self) -> str:
        names = sorted({config.subject_name for config in self.configs})
        return self.harness.experiment or "+".join(names)[:200]


def compose_points(overrides: Sequence[str], config_dir: Path | None, *, sweep: bool) -> list[Point]:
    with composer(config_dir) as hydra:
        return (
            grid.points(hydra, grid.grids(hydra, overrides))
            if sweep
            else [grid.single_point(hydra, overrides)]
        )


def make_request(
    points: Sequence[Point], config_dir: Path | None = None, parser: Parser | None = None
) -> Request:
    first, parser = points[0].tree, parser or Parser()
    shared = Harness.parse(first)
    for point in points:
        for key in harness.KEYS:
            if point.tree[key] != first[key]:
                raise InputError(f"{key} must be the same for every run of a sweep.")
    start = shlex.join(["gdlab", "run", *(["--config-dir", str(config_dir)] if config_dir else [])])
    return Request([parser.parse(point.tree, _command(start, point)) for point in points], shared)


def overlooks_grid(point: Point) -> bool:
    """Whether a single run names an experiment with a grid, but no point of it."""
    return point.has_grid and all(override.key.startswith(harness.KEYS) for override, _ in point.assignments)


def _command(start: str, point: Point) -> str:
    """Without the keys that only concern this machine, among them an address that may hold a password."""
    local = ("tracking", "parallel", "tune", "reuse", "plots")
    texts = (
        override.text(value) for override, value in point.assignments if not override.key.startswith(local)
    )
    return " ".join([start, *map(shlex.quote, texts)])
