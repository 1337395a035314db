"""Find the rows that sum up other rows. A word such as Total suggests one, and the arithmetic decides."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gdlab.core.types import Floats
from gdlab.data.tables.cells import interpret, stripped
from gdlab.data.tables.columns import Numbers
from gdlab.data.tables.notation import BadCell

Mask = NDArray[np.bool_]

_SUM = (
    r"(?:grand |sub[ -]?|sous-)?total[es]?|totaal|(?:zwischen|gesamt)?(?:summe|ergebnis)|gesamt"
    r"|[合小总][计計]|итого?"
)
_MEAN = "average|avg|mean|mittelwert"
LABEL = rf"(?i)^(?:{_SUM}|sum|{_MEAN}) ?:?$"
"""A cell that says nothing else."""
_HINT = (
    rf"(?i)^\W*(?:{_SUM}|sum|{_MEAN})\b|\b(?:{_SUM}|sum|{_MEAN}|count)\W*$"
    r"|^ *(?:all|overall|min|max|m(?:in|ax)imum|median|std ?dev|stdev) *$"
)
_STRONG_HINT = re.compile(rf"(?i)\b(?:{_SUM})\W*$|^sub[ -]?total|^totals? (?:for|of)\b")
_HINT_OF_MEAN = re.compile(rf"(?i)\b(?:{_MEAN}|count)\b|^(?:all|overall)$")
_COLUMNS_TO_ADD = 8
_ROWS_TO_TRY = 1000
_FEWEST_SUMMED_ROWS = 4


def find_totals(frame: pl.DataFrame, numeric: Sequence[int], decimal: str | None) -> tuple[Mask, Mask]:
    """The rows that are totals, and those that are labelled so but do not add up."""
    labels = _hints(frame, set(numeric))
    sure, hinted = np.zeros(frame.height, dtype=bool), labels.is_not_null().to_numpy()
    numbers = frame[:, list(numeric[:_COLUMNS_TO_ADD])]
    if not hinted.any():
        if _running_sums(numbers.head(_ROWS_TO_TRY), decimal):
            sure[_running_sums(numbers, decimal)] = True
        return sure, hinted
    words = stripped(labels.drop_nulls()).to_list()
    means = np.array([bool(_HINT_OF_MEAN.search(word)) for word in words])
    adds_up = _adds_up(numbers, hinted, means, decimal)
    if 2 * adds_up.sum() >= len(adds_up):  # Fewer would be chance.
        sure[hinted] = adds_up
    # Total Recall is a film, unless it stands among totals.
    hinted = hinted.copy()
    hinted[hinted] = [sure.sum() > 1 or bool(_STRONG_HINT.search(word)) for word in words]
    return sure, hinted & ~sure


def ends_in_sums(frame: pl.DataFrame, decimal: str | None) -> bool:
    """Whether every number in the last row, of at least two, is the sum of those above it."""
    sums = 0
    for values in _numbers(frame, decimal):
        if not np.isnan(values[-1]):
            if not math.isclose(_sum(values[:-1]), values[-1], rel_tol=1e-6):
                return False
            sums += bool(np.count_nonzero(values[:-1]) > 2 and values[-1])
    return sums > 1 and frame.height > _FEWEST_SUMMED_ROWS


def _hints(frame: pl.DataFrame, numeric: set[int]) -> pl.Series:
    """For each row, the cell that may label it as a total."""
    labels = pl.repeat(None, frame.height, dtype=pl.String, eager=True)
    for at, cells in enumerate(frame):
        if cells.dtype != pl.String:
            continue
        is_plain = at and at in numeric and not cells.head(_ROWS_TO_TRY).str.contains(_HINT).any()
        if not is_plain and (found := cells.str.contains(_HINT)).any():
            # Two rows on end with one label belong to a group. Only a grand total follows a total.
            levels = cells.filter(found & (cells == cells.shift(-1)) & cells.shift(-2).is_not_null()).unique()
            labels = labels.fill_null(cells.set(~found | cells.is_in(levels.implode()), None))
    return labels


def _numbers(frame: pl.DataFrame, decimal: str | None) -> Iterator[Floats]:
    for cells in frame:
        with suppress(BadCell):
            if isinstance(column := interpret(cells, (), decimal, categorical=False), Numbers):
                yield np.asarray(column.values)


@np.errstate(all="ignore")
def _sum(values: Floats) -> float:
    return float(np.nansum(values))


@np.errstate(all="ignore")
def _adds_up(frame: pl.DataFrame, rows: Mask, means: Mask, decimal: str | None) -> Mask:
    """For each of `rows`, whether it sums up the rows above it, those below it, or all the others."""
    block, count = np.cumsum(rows), int(rows.sum())
    filled, as_sums, as_means = np.zeros(count), np.zeros((3, count)), np.zeros((3, count))
    for values in _numbers(frame, decimal):
        own, counts = values[rows], ~rows & ~np.isnan(values)
        totals = (np.bincount(block, np.where(counts, part, 0), count + 1) for part in (values, 1))
        sums, sizes = (np.stack([each[:-1], each[1:], np.full(count, each.sum())]) for each in totals)
        tells = np.abs(own) > 0
        filled += tells
        # A sheet that is saved as text keeps only the digits that it shows.
        as_sums += tells & np.isclose(own, sums, rtol=5e-3, atol=0)
        shown = np.sum([np.round(own, digits) != own for digits in range(6)], axis=0)
        as_means += tells & ((np.abs(sums / sizes - own) <= 0.501 * 10.0**-shown) | (own == sizes))
    agrees: Mask = ((2 * as_sums > filled) | (means & (as_means == filled) & (filled > 0))).any(axis=0)
    return agrees


def _running_sums(frame: pl.DataFrame, decimal: str | None) -> list[int]:
    """Subtotals without a label: rows in which every number is the sum since the last such row."""
    found, start, telling = [], 0, set()
    matrix = np.array(list(_numbers(frame, decimal))).T
    sums = [0.0] * matrix.shape[-1]
    for at, row in enumerate(map(np.ndarray.tolist, matrix)):
        pairs = [(value, total) for value, total in zip(row, sums, strict=True) if not math.isnan(value)]
        if len(pairs) > 1 and at > start and all(math.isclose(*pair, rel_tol=1e-12) for pair in pairs):
            terms = np.count_nonzero(np.nan_to_num(matrix[start:at]), axis=0)
            if ((terms > 1) & (np.abs(row) > 0)).sum() > 1:
                telling.add(tuple(pairs))
            found.append(at)
            start, sums = at + 1, [0.0] * len(row)
        else:
            sums = [
                total + (0 if math.isnan(value) else value) for value, total in zip(row, sums, strict=True)
            ]
    # In x = 1, 2, 3 with y = 2x, the third row is such a sum by chance.
    return found if 2 * len(telling) > max(2, len(found)) and 2 * start > len(matrix) else []
