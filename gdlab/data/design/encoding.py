"""How raw columns become the columns of X. A run records it, in order to predict from new rows."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from gdlab.core.types import Floats, Integers
from gdlab.data.limits import validate_size
from gdlab.data.tables.columns import MISSING, Labels, Numbers, Rows
from gdlab.data.tables.frames import text_cells
from gdlab.data.tables.names import Index, distinct, listed, quoted
from gdlab.data.tables.notation import CURRENCY, PLURAL, decimal_mark, is_gap
from gdlab.data.tables.table import Table
from gdlab.errors import InputError, unknown

_BLOCK_ROWS = 2**14


@dataclass(frozen=True)
class RawColumn:
    """One raw column: a category if it has `levels`, else a number. `fill` replaces a missing number."""

    name: str
    levels: tuple[str, ...] = ()
    fill: float | None = None
    unit: str = ""

    def places(self, labels: Labels) -> Integers:
        """For each level of `labels`, its place among the known levels; -1 if it is not known."""
        known = Index(self.levels)
        # To a run that has no level NA, as none of gdlab 0.1 has, NA is a missing value.
        levels = [
            MISSING if is_gap(level) and known.find(level) is None else level for level in labels.levels
        ]
        return np.array([-1 if (at := known.find(level)) is None else at for level in levels])


@dataclass(frozen=True)
class Encoding:
    """A number gives its powers up to `degree`; a category gives one column of 0 and 1 per level."""

    inputs: tuple[RawColumn, ...]
    degree: int = 1
    drop_first: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(raw.name for raw in self.inputs)

    @cached_property
    def features(self) -> tuple[str, ...]:
        names = []
        for raw in self.inputs:
            if raw.levels:
                names += [f"{raw.name}_{level or '(missing)'}" for level in raw.levels[self.drop_first :]]
            else:
                names += [raw.name, *(f"{raw.name}^{power}" for power in range(2, self.degree + 1))]
        return distinct(names)

    def to_json(self) -> dict[str, Any]:
        """A column with nothing to record is just its name."""
        return {
            "columns": [_to_json(raw) for raw in self.inputs],
            "degree": self.degree,
            "drop_first": self.drop_first,
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(tuple(map(_from_json, record["columns"])), record["degree"], record["drop_first"])

    def validate_size(self, rows: int) -> None:
        widest = max(self.inputs, key=self._width)
        if widest.levels:
            cause = f"{quoted(widest.name)} has {len(widest.levels):,} levels: add it to dataset.exclude."
        elif self.degree > 1:
            cause = f"dataset.degree={self.degree} multiplies the columns: lower it."
        else:
            cause = "Use fewer rows, or choose columns with dataset.features."
        validate_size(rows, sum(map(self._width, self.inputs)), cause)

    def encode_values(self, values: Mapping[str, str]) -> Floats:
        """The 1 × n design row for typed values."""
        known = Index(self.columns)
        for name in values:
            if known.find(name) is None:
                raise unknown("column", name, self.columns)
        texts = [str(value).strip() for value in values.values()]
        cells = tuple(text_cells([text]) for text in texts)
        row = self.encode_table(Table(tuple(values), cells, range(1, 2), decimal=decimal_mark(texts, ",")))
        if np.isnan(row).any():
            raise InputError(f"{quoted(self.features[np.isnan(row).argmax()])} needs a number.")
        return row

    def encode_table(self, table: Table, na_values: tuple[str, ...] = ()) -> Floats:
        """The design matrix for new rows. A missing number that has no `fill` stays NaN."""
        if absent := [name for name in self.columns if table.index.find(name) is None]:
            found = f" It has {listed(table.names)}." if table.names else ""
            raise InputError(f"The input has no column {listed(absent)}.{found}")
        self.validate_size(len(table))
        return self.build([_new_column(raw, table, na_values) for raw in self.inputs], range(len(table)))

    def build(self, columns: Sequence[Numbers | Labels], rows: Rows) -> Floats:
        """The design matrix for `rows` of the raw columns. An unknown level gives zeros."""
        X = np.zeros((len(rows), len(self.features)))
        places = {
            raw: raw.places(column) - self.drop_first
            for raw, column in zip(self.inputs, columns, strict=True)
            if isinstance(column, Labels)
        }

        def fill_block(start: int) -> None:
            block, these, first = X[start : start + _BLOCK_ROWS], rows[start : start + _BLOCK_ROWS], 0
            for raw, column in zip(self.inputs, columns, strict=True):
                part = block[:, first : first + self._width(raw)]
                first += part.shape[1]
                if isinstance(column, Labels):
                    _one_hot(part, places[raw][column.take(these)])
                else:
                    _powers(part, column.take(these), raw)

        starts = range(0, len(rows), _BLOCK_ROWS)
        if len(starts) == 1:
            fill_block(0)
        else:
            from concurrent.futures import ThreadPoolExecutor

            with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
                list(pool.map(fill_block, starts))
        return X

    def _width(self, raw: RawColumn) -> int:
        return len(raw.levels) - self.drop_first if raw.levels else self.degree


def _one_hot(out: Floats, places: Integers) -> None:
    rows = np.flatnonzero(places >= 0)
    out[rows, places[rows]] = 1


def _powers(out: Floats, values: Floats, raw: RawColumn) -> None:
    if raw.fill is not None:
        values = np.where(np.isnan(values), raw.fill, values)
    out[:, 0] = values
    for power in range(1, out.shape[1]):
        try:
            with np.errstate(over="raise"):
                np.multiply(out[:, power - 1], values, out=out[:, power])
        except FloatingPointError:
            problem = f"{quoted(raw.name)} to the power {power + 1} is too large for a float"
            raise InputError(f"{problem}: lower dataset.degree.") from None


def _to_json(raw: RawColumn) -> str | dict[str, Any]:
    details = {"levels": list(raw.levels), "fill": raw.fill, "unit": raw.unit}
    details = {key: value for key, value in details.items() if value not in ([], None, "")}
    return {"name": raw.name, **details} if details else raw.name


def _from_json(record: str | Mapping[str, Any]) -> RawColumn:
    if isinstance(record, str):
        return RawColumn(record)
    return RawColumn(
        record["name"], tuple(record.get("levels", ())), record.get("fill"), record.get("unit", "")
    )


def _new_column(raw: RawColumn, table: Table, na_values: tuple[str, ...]) -> Numbers | Labels:
    """The column of `table` that stands for `raw`, if it holds what the run was trained on."""
    position = table.position(raw.name, "input")
    column = table.column(position, na_values, categorical=bool(raw.levels))
    if raw.levels and isinstance(column, Labels):
        unseen = (raw.places(column) < 0)[column.codes]
        if unseen.any():
            row = int(unseen.argmax())
            level = column.levels[column.codes[row]]
            problem = f"the run never saw {quoted(level) if level else 'a missing value'}"
            raise table.error(row, position, f"{problem}. It knows {listed(filter(None, raw.levels))}.")
        return column
    if not isinstance(column, Numbers):
        raise table.not_numbers(position)
    given, trained = (re.sub(PLURAL, r"\1", unit) for unit in (column.unit, raw.unit))
    if given not in ("", trained) and (raw.unit or not re.fullmatch(CURRENCY, column.unit)):
        known = f"in {quoted(raw.unit)}" if raw.unit else "as a plain number"
        raise InputError(
            f"{quoted(raw.name)} is given in {quoted(column.unit)}, but the run knows it {known}."
        )
    return column
