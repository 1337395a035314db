"""From configs to problems: each dataset is loaded and factored once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson

from gdlab.config.run_config import RunConfig
from gdlab.core.examples import Examples
from gdlab.core.function import Objective, PlainFunction
from gdlab.core.plan import Problem
from gdlab.data import Dataset, DatasetConfig, Loader
from gdlab.digests import digest
from gdlab.solver import Regression


@dataclass(frozen=True)
class DataFacts:
    """What is worth knowing about a dataset once its arrays are gone."""

    digest: str
    split: str | None
    """The same for all datasets that hold out the same targets."""
    source: str
    notes: tuple[str, ...]
    target: str
    encoding: dict[str, Any]
    held_out: int
    path: str | None


@dataclass(frozen=True, eq=False)
class Site:
    """A problem, with the examples that its runs read."""

    problem: Problem
    examples: Examples | None
    data: DataFacts | None
    name: str
    digest: str
    """The same wherever the optimum and the gap mean the same."""


class Workbench:
    def __init__(self) -> None:
        self._regressions: dict[DatasetConfig, tuple[Regression, DataFacts]] = {}
        self._sites: dict[tuple[Any, ...], Site] = {}

    def sites(self, configs: Sequence[RunConfig]) -> list[Site]:
        """The raw tables are let go on return."""
        loader = Loader()
        return [self._site(config, loader) for config in configs]

    def _site(self, config: RunConfig, loader: Loader) -> Site:
        subject, settings = config.subject, config.settings
        if isinstance(subject, Objective):
            size = None if subject.known.dimensions or isinstance(settings.init, str) else len(settings.init)
            key: tuple[Any, ...] = (subject.code.digest, orjson.dumps(subject.parameters), size)
            if key not in self._sites:
                function = PlainFunction(subject, settings.init)
                name = " ".join([subject.name, *(f"{k}={v}" for k, v in subject.parameters.items())])
                self._sites[key] = Site(function, None, None, name, digest(repr(key).encode()))
            return self._sites[key]
        key = (subject, settings.l2)
        if key not in self._sites:
            self._sites[key] = self._regression_site(config, subject, loader)
        return self._sites[key]

    def _regression_site(self, config: RunConfig, subject: DatasetConfig, loader: Loader) -> Site:
        # The seed of a dataset that holds nothing out has done its work, if any, in the source.
        key, l2 = replace(subject, seed=subject.seed if subject.validation else 0), config.settings.l2
        if key not in self._regressions:
            dataset = loader.load(subject)
            regression = Regression(dataset, subject.normalize, subject.intercept)
            self._regressions[key] = regression, _facts(dataset, config.tree["dataset"].get("path"))
        regression, data = self._regressions[key]
        problem = regression.problem(l2)
        details = [f"{problem.m:,} × {len(problem.names):,}"]
        details += [f"l2={l2:g}" + ("" if subject.normalize else " on raw features")] if l2 else []
        details += [] if subject.intercept else ["no intercept"]
        identity = (data.digest, subject.intercept, l2, bool(l2) and subject.normalize)
        name = f"{config.subject_name} ({', '.join(details)})"
        return Site(problem, regression.examples, data, name, digest(repr(identity).encode()))


def _facts(dataset: Dataset, path: object) -> DataFacts:
    held_out = dataset.y_val
    return DataFacts(
        digest=dataset.digest,
        split=None if held_out is None else digest(dataset.y.tobytes(), held_out.tobytes()),
        source=dataset.source,
        notes=dataset.notes,
        target=dataset.target,
        encoding=dataset.encoding.to_json(),
        held_out=0 if held_out is None else len(held_out),
        path=str(Path(str(path)).expanduser().resolve()) if path else None,
    )
