"""A target of two classes, or of one class against the rest, as 0 and 1."""

from dataclasses import replace

import numpy as np

from gdlab.data.config import DatasetConfig
from gdlab.data.dataset import Classes, Dataset
from gdlab.data.design.selection import merge_spellings
from gdlab.data.tables.columns import MISSING, Labels, Numbers
from gdlab.data.tables.names import counted, fold, listed, quoted
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_MOST_CLASSES = 20
"""A target with more values than this was probably not meant as classes."""


def with_classes(table: Table, config: DatasetConfig) -> tuple[Table, Classes | None]:
    """The table with 1 for the positive class, and the two classes' names, if the config asks for classes."""
    target = len(table.cells) - 1 if config.target is None else table.index.find(config.target)
    if target is None or not (config.classes or config.positive is not None):
        return table, None
    column, rows = table.column(target, config.na_values), range(len(table))
    found: list[str | float]
    if isinstance(column, Labels):
        column, _ = merge_spellings(column, rows)
        present = [code for code in np.unique(column.codes) if column.levels[code] != MISSING]
        present.sort(key=lambda code: column.levels[code].casefold())
        found, values = [column.levels[code] for code in present], column.codes.astype(np.float64)
        values[~np.isin(column.codes, present)] = np.nan
    elif isinstance(column, Numbers):
        values = column.take(rows)
        present = np.unique(values[~np.isnan(values)]).tolist()
        found = [int(value) if value.is_integer() and abs(value) < 1e15 else value for value in present]
    else:
        return table, None
    if len(found) < 2:
        raise _too_few(found, quoted(table.names[target]), int(np.isnan(values).sum()), config)
    positive = _positive(found, quoted(table.names[target]), config)
    y = np.where(np.isnan(values), np.nan, values == present[positive])
    negative = found[1 - positive] if len(found) == 2 else f"not {found[positive]}"
    cells = (*table.cells[:target], y, *table.cells[target + 1 :])
    note = f"In {quoted(table.names[target])}, {quoted(str(found[positive]))} is class 1."
    notes = table.notes if found in ([0, 1], [-1, 1]) and positive else (*table.notes, note)
    matrix = None if table.matrix is not None and target < table.matrix.shape[1] else table.matrix
    changed = replace(table, cells=cells, notes=notes, matrix=matrix, categories=table.categories - {target})
    return changed, (negative, found[positive])


def labelled(dataset: Dataset, classes: Classes | None) -> Dataset:
    if classes and dataset.y.min() == dataset.y.max():
        only = quoted(str(classes[int(dataset.y[0])]))
        raise InputError(
            f"All {len(dataset.y):,} training rows are of the class {only}."
            " The others were held out, or dropped for a missing value."
        )
    return replace(dataset, classes=classes) if classes else dataset


def _too_few(found: list[str | float], target: str, missing: int, config: DatasetConfig) -> InputError:
    held = f"only {listed(map(str, found))}" if found else "no values"
    message = f"The target {target} has {held}, but the loss needs two classes."
    if missing:
        marker = ", or take its marker out of dataset.na_values" if config.na_values else ""
        message += (
            f" It was taken as missing in {counted(missing, 'row')}."
            f" To keep those as a class, write a name such as 'other' there{marker}."
        )
    return InputError(message)


def _positive(found: list[str | float], target: str, config: DatasetConfig) -> int:
    names = list(map(str, found))
    if config.positive is not None:
        wanted = {"true": ("true", "1.0"), "false": ("false", "0.0")}.get(
            fold(config.positive), (fold(config.positive),)
        )
        if config.positive in names:
            return names.index(config.positive)
        for index in (index for index, name in enumerate(names) if fold(name) in wanted):
            return index
        raise InputError(f"dataset.positive is {quoted(config.positive)}, and {target} has {listed(names)}.")
    if len(found) > _MOST_CLASSES:
        fix = "Set dataset.response=binary." if config.name == "synthetic" else "Is dataset.target right?"
        raise InputError(f"The target {target} has {len(found):,} values, not two classes. {fix}")
    if len(found) > 2:
        raise InputError(
            f"The target {target} has {len(found)} classes, {listed(names)}, but the loss needs two."
            " For one against the rest, name it in dataset.positive."
        )
    return 1
