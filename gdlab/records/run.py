"""A run's row in the store: all that ranking needs, without its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from sys import intern
from typing import Any, Self

from gdlab.core.descent.history import Goal
from gdlab.records import inputs, names
from gdlab.records.entry import StoredRun
from gdlab.records.identity import FOLD
from gdlab.records.inputs import Input
from gdlab.records.record import FORMAT, validate_format, verdict
from gdlab.records.values import from_param
from gdlab.version import NUMERICS

_TEXT_TAGS = {
    "key": names.KEY,
    "setting": names.SETTING,
    "problem": names.PROBLEM,
    "problem_name": names.PROBLEM_NAME,
    "label": names.LABEL,
    "outcome": names.OUTCOME,
    "command": names.COMMAND,
    "config_files": names.CONFIG_FILES,
    "split": names.SPLIT,
    "seed": names.SEED,
    "cause": names.CAUSE,
    "diagnosis": names.DIAGNOSIS,
}
_SHOWN_TAGS = (
    *(names.RUN_NAME, names.GIVEN_NAME, names.COLOR, names.FIGURE, names.SOURCE),
    *(names.ROW, names.RANK, names.BOARD, names.RESULT),
)
_SHOWN_METRICS = (*names.MEDIANS.values(), names.FOLDS_MEAN, names.FOLDS_ERROR, names.EPOCH)


@dataclass(frozen=True, slots=True)
class Run:
    id: str
    experiment: str
    params: Mapping[str, Any]
    metrics: Mapping[str, float]
    """By the short names in `names.METRICS`."""
    key: str
    setting: str = ""
    problem: str = ""
    problem_name: str = ""
    label: str = ""
    outcome: str = "failed"
    command: str = ""
    config_files: str | None = None
    """A digest of the YAML files that the command was composed with."""
    split: str | None = None
    seed: str | None = None
    """None if no seed affects the run."""
    cause: str | None = None
    diagnosis: str | None = None
    fix_untried: bool = False
    noisy: bool = False
    stops_early: bool = True
    inputs: tuple[Input, ...] = ()
    current: bool = True
    trial: bool = False
    """Whether a search chose among settings by this run's seed, whose luck then flatters the winner."""
    abridged: bool = False
    """Whether its history lacks checks, whose gaps are then in a file of their own."""
    confirmed_ms: int = 0
    """When a command last found its inputs as they were."""
    numerics: str = str(NUMERICS)
    format: int = FORMAT
    shown: Mapping[str, str | float] = field(default_factory=dict)
    """The tags and metrics that only MLflow's UI uses, by their names in MLflow."""

    @classmethod
    def read(cls, stored: StoredRun) -> Self:
        tags, metrics = stored.tags, stored.metrics
        confirmed = tags.get(names.CONFIRMED, "")
        texts: dict[str, Any] = {name: tags[tag] for name, tag in _TEXT_TAGS.items() if tag in tags}
        return cls(
            stored.id,
            stored.experiment,
            {intern(key): from_param(text) for key, text in stored.params.items()},
            {short: metrics[name] for short, name in names.METRICS.items() if name in metrics},
            **texts,
            fix_untried=names.FIX_UNTRIED in tags,
            noisy=names.NOISY in tags,
            stops_early=tags.get(names.STOPS_EARLY) != "false",
            inputs=inputs.from_tag(tags.get(names.INPUTS, "[]")),
            trial=tags.get(names.TRIAL) == "true",
            abridged=names.ABRIDGED in tags,
            current=tags.get(names.CURRENT) != "false",
            confirmed_ms=int(confirmed) if confirmed.isdecimal() else stored.ended_ms,
            numerics=tags.get(names.NUMERICS, "1"),
            format=validate_format(tags.get(names.FORMAT), f"Run {stored.id[:8]}"),
            shown=shown_part(tags, metrics),
        )

    def tags(self) -> dict[str, str]:
        """What `read` reads."""
        tags = {tag: getattr(self, name) for name, tag in _TEXT_TAGS.items()} | {
            names.FIX_UNTRIED: self.fix_untried and "true",
            names.NOISY: self.noisy and "true",
            names.STOPS_EARLY: not self.stops_early and "false",
            names.INPUTS: self.inputs and inputs.to_tag(self.inputs),
            names.CURRENT: str(self.current).lower(),
            names.TRIAL: self.trial and "true",
            names.ABRIDGED: self.abridged and "true",
            names.NUMERICS: self.numerics,
            names.FORMAT: str(self.format),
        }
        return {tag: text for tag, text in tags.items() if text}

    @property
    def name(self) -> str:
        return run_name(self.label, self.seed)

    @property
    def fold(self) -> int | None:
        return self.params.get(FOLD)

    @property
    def goal(self) -> Goal:
        return Goal(self.params.get("tol", 0), self.params.get("patience", 1), self.noisy, self.stops_early)

    @property
    def verdict(self) -> str:
        if self.outcome == "failed":
            return "Failed."
        return verdict(self.outcome, self.goal.tol, self.metrics.get("epochs", self.metrics["epochs_run"]))

    @property
    def ending(self) -> str:
        """The outcome in words. With tol=0 nothing was asked of the run, so it has not fallen short."""
        if self.outcome == "not_converged" and not self.params.get("tol"):
            return "ran all epochs"
        return self.outcome.replace("_", " ")


def run_name(label: str, seed: int | str | None) -> str:
    return label if seed is None else f"{label} seed={seed}"


def shown_part(tags: Mapping[str, str], metrics: Mapping[str, float]) -> dict[str, str | float]:
    return {
        **{key: tags[key] for key in _SHOWN_TAGS if key in tags},
        **{key: metrics[key] for key in _SHOWN_METRICS if key in metrics},
    }
