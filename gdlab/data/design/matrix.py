"""Decide which rows and columns make the dataset. Only training rows inform a decision."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from gdlab.core.types import Floats
from gdlab.data.config import DatasetConfig
from gdlab.data.dataset import Dataset
from gdlab.data.design.encoding import Encoding, RawColumn
from gdlab.data.design.selection import (
    choose_columns,
    is_declared_categorical,
    merge_spellings,
    reason_to_leave_out,
)
from gdlab.data.limits import MOST_COLUMNS, fits_dense
from gdlab.data.tables.columns import Column, Dates, Labels, Numbers, Rows
from gdlab.data.tables.names import counted, listed, quoted
from gdlab.data.tables.notation import is_gap
from gdlab.data.tables.sparse import Matrix
from gdlab.data.tables.table import Table
from gdlab.digests import digest
from gdlab.errors import InputError

_SPLIT_STREAM = 1
"""Keeps the split independent of data that is drawn from the same seed."""


@dataclass(frozen=True, eq=False)
class Design:
    """The rows and columns of a table that make a dataset, and their encoding."""

    table: Table
    target: int
    y: Numbers
    columns: dict[int, Numbers | Labels]
    training: Rows
    held_out: Rows
    encoding: Encoding
    notes: tuple[str, ...]
    partition: str | None

    def build(self, source: str) -> Dataset:
        self.encoding.validate_size(list(self.columns.values()), self.rows_to_build)
        X, y = self._arrays(self.training)
        X_val, y_val = self._arrays(self.held_out) if len(self.held_out) else (None, None)
        target = self.table.names[self.target]
        description = (self.encoding.features, target, self.encoding, self.notes, source)
        return Dataset(X, y, X_val, y_val, *description, partition=self.partition)

    @property
    def rows_to_build(self) -> int:
        return 0 if self._is_the_matrix() else len(self.training) + len(self.held_out)

    def _arrays(self, rows: Rows) -> tuple[Matrix, Floats]:
        y = np.array(self.y.take(rows))
        if self.table.matrix is not None and self._is_the_matrix():
            return self.table.matrix, y
        return self.encoding.build(list(self.columns.values()), rows), y

    def _is_the_matrix(self) -> bool:
        """Whether X would be a mere copy of the source's array."""
        matrix = self.table.matrix
        return (
            matrix is not None
            and self.encoding.degree == 1
            and not self.encoding.sparse
            and len(self.training) == len(matrix)
            and list(self.columns) == list(range(matrix.shape[1]))
            and all(
                isinstance(column, Numbers) and column.missing_rows is None
                for column in self.columns.values()
            )
        )


def choose_design(table: Table, config: DatasetConfig) -> Design:
    target, y, candidates = choose_columns(table, config)
    training, held_out = split(len(table), config)
    columns, left_out = _useful(table, candidates, training, config)
    if config.features is None:
        left_out |= {table.names[at]: "row names" for at in range(table.row_names) if at != target}
    numbers = {at: column for at, column in columns.items() if isinstance(column, Numbers)} | {target: y}
    notes = [*table.notes, *_notes_on_form(table, candidates | {target: y})]

    needed = numbers if config.missing == "drop" else {target: y}
    if missing_rows := {
        table.names[at]: column.missing_rows
        for at, column in needed.items()
        if column.missing_rows is not None
    }:
        (training, held_out), note = without_incomplete((training, held_out), missing_rows, config)
        notes.append(note)
        # A column may have varied only in the rows that went.
        columns, more = _useful(table, columns, training, config)
        left_out |= more
    notes += [f"Left out {listed(names)}: {reason}." for reason, names in _grouped(left_out).items()]
    if not columns:
        problem = f"No feature is left beside the target {quoted(table.names[target])}."
        raise InputError(" ".join([problem, *notes, f"Read as {table.source or 'arrays'}."]))

    inputs = []
    for position, column in columns.items():
        name = table.names[position]
        if isinstance(column, Labels) and not is_declared_categorical(table, position, config):
            column, changes = merge_spellings(column, training)
            columns[position] = column
            notes += _notes_on_spelling(name, changes)
        if isinstance(column, Labels):
            raw, remarks = _category(name, column, training, held_out, config)
        else:
            raw, remarks = _number(name, column, training, config)
        inputs.append(raw)
        notes += remarks
    encoding = Encoding(tuple(inputs), config.degree, config.intercept and any(raw.levels for raw in inputs))
    partition = partition_of(y, (training, held_out), len(table), config)
    design = Design(table, target, y, columns, training, held_out, encoding, tuple(notes), partition)
    sparse = config.sparse
    if sparse is None:  # Powers have no more zeros than their columns, so sparsity is no cure for too many.
        too_many_powers = config.degree > 1 and config.degree * len(inputs) > MOST_COLUMNS
        sparse = not (too_many_powers or fits_dense(design.rows_to_build, encoding.width))
    return replace(design, encoding=replace(encoding, sparse=True)) if sparse else design


def partition_of(y: Numbers, sides: tuple[Rows, Rows], rows: int, config: DatasetConfig) -> str | None:
    if not config.folds:
        return None
    kept = np.union1d(*sides)
    return digest(repr((rows, config.folds, config.seed)).encode(), kept.tobytes(), y.take(kept).tobytes())


def without_incomplete(
    sides: tuple[Rows, Rows], missing_rows: dict[str, NDArray[np.bool_]], config: DatasetConfig
) -> tuple[tuple[Rows, Rows], str]:
    """The training and held-out rows that lack no number, and a note on the others."""
    incomplete = reduce(np.logical_or, missing_rows.values())
    note = _note_on_dropping(int(incomplete.sum()), len(incomplete), missing_rows)
    training, held_out = (_without(rows, incomplete) for rows in sides)
    _validate_split(len(training), len(held_out), config)
    return (training, held_out), note


def _without(rows: Rows, unwanted: NDArray[np.bool_]) -> Rows:
    positions = np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows
    return positions[~unwanted[positions]]


def split(rows: int, config: DatasetConfig) -> tuple[Rows, Rows]:
    """Drawn before any row is dropped, so that a row is on the same side whichever columns are used."""
    if not (config.validation or config.folds):
        return range(rows), range(0)
    if config.folds and config.fold is None:
        raise InputError(f"Say which fold is held out: set dataset.fold, from 1 to {config.folds}.")
    order = np.random.default_rng([config.seed, _SPLIT_STREAM]).permutation(rows)
    if config.fold:
        chosen = order[config.fold - 1 :: config.folds]
    else:
        chosen = order[: max(1, round(config.validation * rows))]
    _validate_split(rows - len(chosen), len(chosen), config)
    held = np.zeros(rows, dtype=bool)
    held[chosen] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _validate_split(training: int, held_out: int, config: DatasetConfig) -> None:
    if (config.validation or config.folds) and not (training and held_out):
        cause = f"dataset.validation={config.validation:g}"
        if config.folds:
            cause = f"Fold {config.fold} of dataset.folds={config.folds}"
        raise InputError(
            f"{cause} leaves {counted(training, 'row')} to train on "
            f"and {held_out:,} held out. Each side needs at least one."
        )


def _useful(
    table: Table, columns: Mapping[int, Column], rows: Rows, config: DatasetConfig
) -> tuple[dict[int, Numbers | Labels], dict[str, str]]:
    """The columns to keep, and for each other one its name and the reason."""
    kept, left_out = {}, {}
    for position, column in columns.items():
        if reason := reason_to_leave_out(table, position, column, rows, config):
            left_out[table.names[position]] = reason
        elif not isinstance(column, Dates):
            kept[position] = column
    return kept, left_out


def _number(name: str, column: Numbers, training: Rows, config: DatasetConfig) -> tuple[RawColumn, list[str]]:
    if config.missing != "median":
        return RawColumn(name, unit=column.unit), []
    median = float(np.nanmedian(column.take(training)))
    raw = RawColumn(name, fill=median, unit=column.unit)
    if column.missing_rows is None:
        return raw, []
    count = counted(int(column.missing_rows.sum()), "missing value")
    return raw, [f"Filled {count} of {quoted(name)} with the median, {median:g}."]


def _category(
    name: str, column: Labels, training: Rows, held_out: Rows, config: DatasetConfig
) -> tuple[RawColumn, list[str]]:
    seen = np.flatnonzero(np.bincount(column.take(training)))
    raw = RawColumn(name, tuple(column.levels[code] for code in seen))
    baseline = f", with {quoted(raw.levels[0])} as the baseline" if config.intercept else ""
    gap = "" if raw.levels[-1] else "; a missing value is one of them"
    if words := [level for level in raw.levels if level and is_gap(level)]:
        gap += f"; {listed(words)} is a level, unless dataset.na_values lists it"
    notes = [f"One-hot encoded {quoted(name)}: {counted(len(seen), 'level')}{baseline}{gap}."]
    if len(held_out) and (unseen := int((raw.places(column)[column.take(held_out)] < 0).sum())):
        rows = counted(unseen, "held-out row")
        notes.append(f"Set the columns of {quoted(name)} to 0 in {rows} whose level is in no training row.")
    return raw, notes


def _note_on_dropping(dropped: int, rows: int, missing_rows: dict[str, NDArray[np.bool_]]) -> str:
    counts = sorted(((int(mask.sum()), name) for name, mask in missing_rows.items()), reverse=True)
    blame = ", ".join(f"{quoted(name)} ({count:,})" for count, name in counts[:8]) + ", …" * (len(counts) > 8)
    if 2 * dropped > rows:
        raise InputError(
            f"{dropped:,} of {rows:,} rows have a missing number, in {blame}. "
            "Name the worst columns in dataset.exclude, or fill features with dataset.missing=median."
        )
    return f"Dropped {dropped:,} of {rows:,} rows for a missing number in {blame}."


def _notes_on_form(table: Table, columns: dict[int, Column]) -> list[str]:
    forms = {
        table.names[at]: column.form
        for at, column in sorted(columns.items())
        if not isinstance(column, Dates) and column.form
    }
    return [f"Read {listed(names)} {form}." for form, names in _grouped(forms).items()]


def _notes_on_spelling(name: str, changes: dict[str, str]) -> list[str]:
    if not changes:
        return []
    read_as = f"{listed(changes, 4)} as {listed(changes.values(), 4)}"
    return [f"Read {read_as} in {quoted(name)}; dataset.categorical keeps such spellings apart."]


def _grouped(phrases: dict[str, str]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for name, phrase in phrases.items():
        names[phrase].append(name)
    return names
