"""Choose the target and the feature columns of a table."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gdlab.core.types import Integers
from gdlab.data.config import DatasetConfig
from gdlab.data.tables.columns import Column, Dates, Labels, Numbers, Rows, as_index
from gdlab.data.tables.names import fold, listed, quoted
from gdlab.data.tables.notation import is_gap
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_NO_HEADING = re.compile(r"(?i)|unnamed: ?\d+|\.\.\.1|__index_level_\d+__")
_ID_HEADING = re.compile(r"(?i:(?:.*[ _.])?id)|.*[a-z]I[dD]")
_COUNTER_HEADING = re.compile(r"(?i)#|n[or]\.?|idx|index|row[ _.]?(?:names?|number)?")
_MOST_LEVELS_OF_FEW_ROWS = 20

_DATE_HEADING = re.compile(
    r"(?i:(?<![a-z])(?<!to.)(?:date|datum|fecha|datetime|timestamp))(?![a-z])|[a-z](?<!To)Date"
)
_YEAR, _MONTH, _DAY = r"(?:1[89]|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_DATE_DIGITS = re.compile(
    rf"{_YEAR}{_MONTH}(?:{_DAY}(?:[0-2]\d(?:[0-5]\d){{0,2}})?)?|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY}){_YEAR}"
)
_LEAST_SERIAL_DATE = 10_000
"""A spreadsheet counts days from 1900. Years, such as 2013.25, lie below this and stay numbers."""


def choose_columns(table: Table, config: DatasetConfig) -> tuple[int, Numbers, dict[int, Column]]:
    """The target's position and numbers, and the columns that may become features."""
    target = len(table.cells) - 1 if config.target is None else table.index.find(config.target)
    if target is None:
        raise _no_target(table, config, f"There is no column {quoted(str(config.target))}")
    excluded = {table.position(name, "dataset.exclude") for name in config.exclude}
    categorical = {table.position(name, "dataset.categorical") for name in config.categorical} - excluded
    if config.features is None:
        positions = [position for position in range(table.row_names, len(table.cells)) if position != target]
    else:
        positions = [table.position(name, "dataset.features") for name in config.features]
    positions = [position for position in positions if position not in excluded]
    if target in {*positions, *categorical}:
        raise InputError(
            f"{quoted(table.names[target])} is the target, so it cannot be a feature. "
            "Take it off the list, or set another dataset.target."
        )
    columns = table.columns([*positions, target], config.na_values, categorical)
    y = columns.pop(target)
    if not isinstance(y, Numbers) or not _has_values(y):
        content = {Numbers: "no values", Labels: "text", Dates: "dates"}[type(y)]
    elif config.source and config.target is None and _are_dates(table.headings[target], y, range(len(table))):
        content = "what look like dates"
    else:
        return target, y, columns
    default = ", the last column," if config.target is None else ""
    content += ", which only objective=logistic can fit" if isinstance(y, Labels) else ""
    raise _no_target(table, config, f"The target {quoted(table.names[target])}{default} holds {content}")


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
        counts = np.bincount(column.take(rows), minlength=len(column.levels))
        if np.count_nonzero(counts) == 1:
            return "constant" if config.intercept else None
        if asked_for or is_declared_categorical(table, position, config):
            return None
        return "text that names rows, not groups" if _names_rows(column, counts) else None
    if not _has_values(column, rows):
        return "no values"
    if asked_for or config.source is None:  # Arrays from Python keep every column of numbers.
        return None
    # Without an intercept, a constant column stands in for one.
    if config.intercept and _is_constant(column, rows):
        return "constant"
    if _is_identifier(table, position, column, rows):
        return "row numbers or ids"
    if _are_dates(table.headings[position], column, rows):
        return "dates written as numbers, which dataset.features can bring in"
    return None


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
    return (replace(column, codes=merged[column.codes]) if changes else column), changes


def _no_target(table: Table, config: DatasetConfig, problem: str) -> InputError:
    if candidates := _numeric_columns(table, config):
        return InputError(f"{problem}. Set dataset.target to one of {listed(candidates, 30)}.")
    return InputError(f"{problem}, and no column holds numbers. Read as {table.source}.")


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


def _names_rows(column: Labels, counts: Integers) -> bool:
    filled = counts[[len(level) > 4 or not is_gap(level) for level in column.levels]]
    levels = np.count_nonzero(filled)
    return bool(levels == counts.sum() or levels > max(_MOST_LEVELS_OF_FEW_ROWS, filled.sum() / 2))


def _is_identifier(table: Table, position: int, column: Numbers, rows: Rows) -> bool:
    """Both the heading and the values must say so: NO may be a gas, and x may well be 1, 2, 3."""
    heading = table.headings[position]
    is_index = _NO_HEADING.fullmatch(heading) and (heading or (position == 0 and any(table.headings)))
    is_id = _ID_HEADING.fullmatch(heading)
    if not (is_index or is_id or _COUNTER_HEADING.fullmatch(heading)):
        return False
    values = column.take(rows)
    whole = values == np.floor(values)
    if is_index and position == 0:  # pandas repeats numbers when it joins frames, and R then writes 17.1.
        return bool(whole.mean() > 0.5)
    if not whole.all():
        return False
    if (np.diff(values) > 0).all():
        return True
    return bool(is_index or is_id) and len(np.unique(values)) > 0.9 * len(values)


def _are_dates(heading: str, column: Numbers, rows: Rows) -> bool:
    """Whether the numbers spell dates, as 20240131 does, or count days or seconds under such a heading."""
    is_named = _DATE_HEADING.search(heading)

    def is_date(value: float) -> bool:
        if is_named:
            return value >= _LEAST_SERIAL_DATE
        # A day that comes first has lost its leading zero.
        digits = f"{value:.0f}".zfill(8 if value >= 1e6 else 0)
        return value.is_integer() and bool(_DATE_DIGITS.fullmatch(digits))

    def all_are_dates(part: Rows) -> bool:
        values = column.take(part)
        values = values[~np.isnan(values)]
        return all(map(is_date, values[:: 1 + len(values) // 1000]))

    # The first row nearly always settles it.
    return all_are_dates(rows[:1]) and all_are_dates(rows)
