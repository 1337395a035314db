"""From configs to problems. Each dataset is loaded once, however many runs use it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.config.run_config import RunConfig
from gdlab.core.problems.function import Objective, PlainFunction
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.problem import Problem
from gdlab.data import DatasetConfig, DatasetLoader
from gdlab.data.config import Call, File
from gdlab.data.dataset import Classes, Dataset
from gdlab.data.tables.rounding import table_digest
from gdlab.digests import digest, value_digest
from gdlab.errors import InputError
from gdlab.jobs.probing import CodeInputs
from gdlab.records import identity
from gdlab.records.inputs import Input, files_now, stamp_of
from gdlab.records.labels import subject_name
from gdlab.records.values import for_json
from gdlab.solver import model_of


@dataclass(frozen=True)
class DataFacts:
    """What is worth knowing about a dataset once its arrays are gone."""

    version: str
    """The same for the same numbers. For data from a function, the same but for rounding."""
    digest: str
    """Of the exact numbers. Synthetic data is identified by its config instead."""
    split: str | None
    """The same for all datasets that hold out the same rows, or in turn the same folds."""
    source: str
    notes: tuple[str, ...]
    target: str
    classes: Classes | None
    encoding: dict[str, Any]
    held_out: int
    sparse: bool
    path: str | None
    inputs: tuple[Input, ...]
    key: str
    """What a stored run must share with it to be reused, and then predict and reproduce as this one would."""


@dataclass(frozen=True, eq=False)
class LoadedProblem:
    problem: Problem
    name: str
    id: str
    data: DataFacts | None = None


class ProblemLoader:
    """It remembers what it has loaded, so use a new one for each command."""

    def __init__(self) -> None:
        self.code_inputs, self._tables = CodeInputs(), DatasetLoader()
        self._models: dict[tuple[Any, ...], tuple[LinearModel, DataFacts]] = {}
        self._problems: dict[tuple[Any, ...], LoadedProblem] = {}
        self._stamps: dict[File | Call | None, str | None] = {}
        """Taken before a file is first read, so that an edit during the command shows."""
        self._bytes = 0

    def load(self, configs: Sequence[RunConfig]) -> list[LoadedProblem]:
        problems = list(map(self.problem, configs))
        self.let_go_of_tables()
        return problems

    def problem(self, config: RunConfig) -> LoadedProblem:
        if isinstance(config.subject, Objective):
            return self._function(config, config.subject)
        return self._regression(config, config.subject)

    def spare_bytes(self, following: RunConfig) -> int:
        """Roughly what `let_go` would free."""
        needed = self._models.get(_model_key(following))
        return self._bytes - (_data_bytes(needed[0]) if needed else 0)

    def let_go(self, but_for: RunConfig) -> None:
        """Forget all but the table and the model that this config needs."""
        needed = _model_key(but_for)
        self._models = {key: model for key, model in self._models.items() if key == needed}
        self._problems, self._bytes = {}, sum(_data_bytes(model) for model, _ in self._models.values())
        self.let_go_of_tables(but_for)

    def let_go_of_tables(self, but_for: RunConfig | None = None) -> None:
        subject = but_for.subject if but_for else None
        self._tables.keep_only(subject.source if isinstance(subject, DatasetConfig) else None)

    def _function(self, config: RunConfig, objective: Objective) -> LoadedProblem:
        function = PlainFunction(objective, config.settings.init)
        key = (
            objective.code.digest,
            repr([objective.parameters, config.tree.get("objective")]),
            function.size,
        )
        if key not in self._problems:
            name = _described(objective.name, _as_recorded(config, "objective", objective.parameters))
            version = None if objective.code.built_in else objective.code.digest
            problem_id = identity.function_id(config.params, function.size, version)
            self._problems[key] = LoadedProblem(function, name, problem_id)
        return self._problems[key]

    def _regression(self, config: RunConfig, subject: DatasetConfig) -> LoadedProblem:
        assert config.loss
        own = subject, _objective(config), config.settings.l2
        if own not in self._problems:
            if (key := _model_key(config)) not in self._models:
                if subject.source not in self._stamps:
                    self._stamps[subject.source] = _stamp(subject)
                dataset = self._tables.load(subject)
                model = model_of(dataset, config.loss, subject.normalize, subject.intercept, subject.ddof)
                self._models[key] = model, _facts(self._tables, config, subject, self._stamps[subject.source])
                self._bytes += _data_bytes(model)
            model, data = self._models[key]
            self._problems[own] = _penalised(config, subject, model, data)
            self._bytes += _closed_form_bytes(model)
        return self._problems[own]


def _objective(config: RunConfig) -> str:
    return repr([config.tree.get("objective"), config.loss and config.loss.parameters])


def _model_key(config: RunConfig) -> tuple[Any, ...]:
    if not isinstance(subject := config.subject, DatasetConfig):
        return ()
    form = subject.normalize, subject.ddof, subject.sparse
    return identity.dataset_id(config.params), form, _objective(config)


def _data_bytes(model: LinearModel) -> int:
    """The numbers as they were given, and as rows."""
    both = filter(None, (model.examples, model.held_out))
    return sum(16 * (each.nonzeros or each.count * each.width) for each in both)


def _closed_form_bytes(model: LinearModel) -> int:
    """The summary rows and the spectrum, which each `l2` has of its own."""
    return 16 * model.size * (4 if model.nonzeros else min(model.m, model.size))


def as_loaded(config: RunConfig, sparse: bool) -> RunConfig:
    """What `auto` gives may depend on the free memory, so a run on sparse data says that it was."""
    if not (sparse and isinstance(config.subject, DatasetConfig)):
        return config
    return replace(
        config,
        tree={**config.tree, "dataset": {**config.tree["dataset"], "sparse": True}},
        params={**config.params, identity.SPARSE: True},
        subject=replace(config.subject, sparse=True),
    )


def _penalised(
    config: RunConfig, subject: DatasetConfig, model: LinearModel, data: DataFacts
) -> LoadedProblem:
    config = as_loaded(config, data.sparse)
    l2, loss, loss_id = config.settings.l2, model.loss, ""
    details = [f"{model.m:,} × {len(model.names):,}"]
    if not loss.is_least_squares:
        values = _as_recorded(config, "objective", loss.parameters)
        loss_id = identity.loss_id(loss.code.digest, values)
        details.append(
            _described(loss.name, {k: f"{v:.6g}" if isinstance(v, float) else v for k, v in values.items()})
        )
        # Held-out costs can be compared only under one loss.
        compared = loss_id
        if subject.folds and config.loss and config.loss.parameters != loss.parameters:
            # Each fold has its own δ, which depends on the features but not on l2.
            compared = loss.code.digest + identity.model_id({**config.params, "l2": 0})
        data = replace(data, split=data.split and value_digest([data.split, compared]))
    details += [f"l2={l2:.10g}" + ("" if subject.normalize else " on raw features")] if l2 else []
    details += ["sparse"] if l2 and subject.normalize and data.sparse else []
    details += [] if subject.intercept else ["no intercept"]
    details += [] if subject.positive is None else [f"positive={subject.positive}"]
    details += [f"fold {subject.fold} of {subject.folds}"] if subject.folds else []
    name = f"{subject_name(config.params)} ({', '.join(details)})"
    return LoadedProblem(
        model.penalised(l2), name, identity.regression_id(config.params, data.version, loss_id), data
    )


def _as_recorded(config: RunConfig, group: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: config.tree[group][key] if (group, key) in config.concealed else value
        for key, value in arguments.items()
    }


def _described(name: str, arguments: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in arguments.items())])


def _stamp(subject: DatasetConfig) -> str | None:
    path = Path(subject.source.path).expanduser() if isinstance(subject.source, File) else None
    return stamp_of(path) if path and path.is_file() else None


def _facts(tables: DatasetLoader, config: RunConfig, subject: DatasetConfig, stamp: str | None) -> DataFacts:
    dataset = tables.load(subject)
    config = as_loaded(config, dataset.encoding.sparse)
    source, params, y_val = subject.source, config.params, dataset.y_val
    name, function = identity.dataset_id(params), params.get("dataset.function")
    synthetic, users = function == identity.SYNTHETIC, isinstance(source, Call) and not source.code.built_in
    exact = identity.synthetic_version(params) if synthetic else dataset.digest
    version, path, inputs = dataset.rounded_digest if users else exact, None, []
    if isinstance(source, File):
        path = str(Path(source.path).expanduser().resolve())
        if re.search("[\ud800-\udfff]", path):
            raise InputError(f"The path {path!a} cannot be recorded: it is not valid UTF-8. Rename it.")
        inputs = [Input(name, source.path, version, location=path, stamp=stamp)]
    elif isinstance(source, Call) and users:
        # The function's whole result, so that an edit shows whichever model is fitted to it next.
        arguments = json.dumps(for_json(_as_recorded(config, "dataset", source.arguments)), sort_keys=True)
        call = value_digest([identity.function_name(str(function)), arguments])
        result, files = table_digest(tables.table(source)), files_now(source.code.files_read)
        inputs = [
            Input(call, f"the data from {function}", result, files, exact=exact, rounded=version),
            CodeInputs.source(str(function), source.code),
        ]
    split = None
    if y_val is not None and (synthetic or users):
        split = identity.generated_split_id(params, len(y_val))
    elif y_val is not None:
        split = dataset.partition or digest(dataset.y.tobytes(), y_val.tobytes())
    encoding = dataset.encoding.to_json()
    return DataFacts(
        version=version,
        digest=exact,
        split=split,
        source=dataset.source,
        notes=dataset.notes + _notes_on_sparsity(dataset, subject.normalize),
        target=dataset.target,
        classes=dataset.classes,
        encoding=encoding,
        held_out=0 if y_val is None else len(y_val),
        sparse=dataset.encoding.sparse,
        path=path,
        inputs=tuple(inputs),
        key=value_digest([name, exact, dataset.target, encoding, *(dataset.classes or ())]),
    )


def _notes_on_sparsity(dataset: Dataset, normalize: bool) -> tuple[str, ...]:
    if isinstance(X := dataset.X, np.ndarray):
        return ()
    scaling = " Normalising divides each column by its largest absolute value, and does not centre it."
    share = 100 * X.nnz / X.shape[0] / X.shape[1]
    return (f"X is sparse, with {X.nnz:,} non-zeros ({share:.3g}%).{scaling if normalize else ''}",)
