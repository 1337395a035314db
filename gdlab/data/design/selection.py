"""Choose the target and the feature columns of a table."""

import re
from contextlib import suppress

import numpy as np

from gdlab.data.config import DatasetConfig
from gdlab.data.tables.columns import MISSING, Column, Dates, Labels, Numbers, Rows, as_index
from gdlab.data.tables.names import fold, listed, quoted
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_ID_HEADING = re.compile(r"(?i:|unnamed: ?\d+|\.\.\.1|__index_level_\d+__|(?:.*[ _.])?id)|.*[a-z]I[dD]")
_COUNTER_HEADING = re.compile(r"(?i)#|n[or]\.?|idx|index|row[ _.]?(?:names?|number)?")
_MOST_LEVELS_OF_FEW_ROWS = 20


def choose_target(table: Table, config: DatasetConfig) -> tuple[int, Numbers]:
    position = len(table.cells) - 1 if config.target is None else table.index.find(config.target)
    if position is None:
        problem = f"There is no column {quoted(str(config.target))}"
    else:
        column = table.column(position, config.na_values)
        if isinstance(column, Numbers) and _has_values(column):
            return position, column
        content = {Numbers: "no values", Labels: "text", Dates: "dates"}[type(column)]
        default = ", the last column," if config.target is None else ""
        problem = f"The target {quoted(table.names[position])}{default} holds {content}"
    if candidates := _numeric_columns(table, config):
        raise InputError(f"{problem}. Set dataset.target to one of {listed(candidates, 30)}.")
    raise InputError(f"{problem}, and no column holds numbers. Read as {table.source}.")


def candidate_features(table: Table, config: DatasetConfig, target: int) -> dict[int, Column]:
    excluded = {table.position(name, "dataset.exclude") for name in config.exclude}
    categorical = {table.position(name, "dataset.categorical") for name in config.categorical}
    if config.features is None:
        positions = [position for position in range(len(table.cells)) if position != target]
    else:
        positions = [table.position(name, "dataset.features") for name in config.features]
    if target in {*positions, *categorical} - excluded:
        raise InputError(
            f"{quoted(table.names[target])} is the target, so it cannot be a feature. "
            "Take it off the list, or set another dataset.target."
        )
    return {
        position: table.column(position, config.na_values, categorical=position in categorical)
        for position in positions
        if position not in excluded
    }


def reason_to_leave_out(
    table: Table, position: int, column: Column, rows: Rows, config: DatasetConfig
) -> str | None:
    """Why a column is of no use, judged on the training rows. What the user asked for by name stays."""
    asked_for = config.features is not None
    if isinstance(column, Dates):
        if asked_for:
            fix = "Turn them into numbers, or name the column in dataset.categorical."
            raise InputError(f"{quoted(table.names[position])} holds dates. {fix}")
        return "dates or times"
    if isinstance(column, Labels):
        count = np.count_nonzero(np.bincount(column.take(rows)))
        if count == 1:
            return "constant" if config.intercept else None
        if asked_for or is_declared_categorical(table, position, config):
            return None
        return "text that names rows, not groups" if _names_rows(column, rows, int(count)) else None
    if not _has_values(column, rows):
        return "no values"
    if asked_for or config.source is None:  # Arrays from Python keep every column of numbers.
        return None
    # Without an intercept, a constant column stands in for one.
    if config.intercept and _is_constant(column, rows):
        return "constant"
    return "row numbers or ids" if _is_identifier(table, position, column, rows) else None


def is_declared_categorical(table: Table, position: int, config: DatasetConfig) -> bool:
    return position in table.categories or position in map(table.index.find, config.categorical)


def merge_spellings(column: Labels, rows: Rows) -> tuple[Labels, dict[str, str]]:
    """Join levels such as North and north under the commoner spelling. Codes such as a and A stay apart."""
    counts = np.bincount(column.take(rows), minlength=len(column.levels))
    usual: dict[str, int] = {}
    merged = np.arange(len(column.levels))
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
        if len(column.levels[code]) > 1:
            merged[code] = usual.setdefault(fold(column.levels[code]), code)
    changes = {column.levels[code]: column.levels[to] for code, to in enumerate(merged) if code != to}
    return (Labels(merged[column.codes], column.levels) if changes else column), changes


def _numeric_columns(table: Table, config: DatasetConfig) -> list[str]:
    names = []
    for position, name in enumerate(table.names):
        with suppress(InputError):
            if isinstance(column := table.column(position, config.na_values), Numbers) and _has_values(
                column
            ):
                names.append(name)
    return names


def _has_values(column: Numbers, rows: Rows | None = None) -> bool:
    return (
        column.missing_rows is None
        or not (column.missing_rows if rows is None else column.missing_rows[as_index(rows)]).all()
    )


def _is_constant(column: Numbers, rows: Rows) -> bool:
    # The first rows nearly always settle it.
    samples = (column.take(part) for part in (rows[:100], rows))
    return not any(np.fmin.reduce(values) < np.fmax.reduce(values) for values in samples)


def _names_rows(column: Labels, rows: Rows, levels: int) -> bool:
    filled = len(rows)
    if column.levels[-1] == MISSING and (
        missing_rows := int((column.take(rows) == len(column.levels) - 1).sum())
    ):
        filled, levels = filled - missing_rows, levels - 1
    return levels == len(rows) or levels > max(_MOST_LEVELS_OF_FEW_ROWS, filled / 2)


def _is_identifier(table: Table, position: int, column: Numbers, rows: Rows) -> bool:
    """Both the heading and the values must say so: NO may be a gas, and x may well be 1, 2, 3."""
    heading = table.headings[position]
    is_id = _ID_HEADING.fullmatch(heading) and (heading or (position == 0 and any(table.headings)))
    if not is_id and not _COUNTER_HEADING.fullmatch(heading):
        return False
    values = column.take(rows)
    if (values != np.floor(values)).any():
        return False
    return bool((np.diff(values) > 0).all() or (is_id and len(np.unique(values)) > 0.9 * len(values)))
