"""Make a table of the rows below the header, without empty rows and columns, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from gdlab.data.config import File
from gdlab.data.files.layout import Layout, RawRow
from gdlab.data.tables.cells import interpret, stripped
from gdlab.data.tables.columns import Numbers, Rows
from gdlab.data.tables.names import counted, quoted
from gdlab.data.tables.notation import TOTAL, BadCell, is_gap, is_number
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_BATCH_CELLS = 2**18
_MOST_FOOTER_ROWS = 20
_FEWEST_SUMMED_ROWS = 4


def as_frame(raw_rows: Iterable[RawRow], layout: Layout, *, aligned: bool = True) -> pl.DataFrame:
    """The rows as columns of text. Unless they are `aligned`, nothing tells which cell a short row lacks."""
    width = len(layout.headings)
    rows = _fitted(raw_rows, layout, aligned)
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    batches = []
    while batch := list(islice(rows, max(1000, _BATCH_CELLS // width))):
        batches.append(pl.DataFrame(list(zip(*batch, strict=True)), schema, orient="col"))
    return pl.concat(batches).select(pl.all().replace("", None))


def to_table(frame: pl.DataFrame, layout: Layout, file: File, decimal: str | None) -> Table:
    numbers: Rows = range(layout.start + 1, layout.start + 1 + frame.height)
    if (empty := _empty_rows(frame)) is not None:
        frame, numbers = frame.filter(~empty), np.asarray(numbers)[~empty.to_numpy()]
    if frame.is_empty():
        raise InputError(f"'{file.path}' has no rows of data.")
    notes = layout.notes
    if footer := _footer_rows(frame, decimal) if file.footer is None else file.footer:
        if footer >= frame.height:
            raise InputError(f"dataset.footer={footer} leaves none of the {frame.height:,} rows.")
        first = quoted(" ".join(_texts(frame.row(-footer))))
        notes += (
            f"Skipped {counted(footer, 'row')} below the data, from row {numbers[-footer]}: {first}; "
            "dataset.footer sets how many.",
        )
        frame, numbers = frame[:-footer], numbers[:-footer]
    kept = [
        (name, cells) for name, cells in zip(layout.headings, frame, strict=True) if name or _has_any(cells)
    ]
    header = "no header" if layout.header is None else f"header in row {layout.header + 1}"
    return Table(
        tuple(name for name, _ in kept), tuple(cells for _, cells in kept), numbers, header, notes, decimal
    )


def _fitted(raw_rows: Iterable[RawRow], layout: Layout, aligned: bool) -> Iterator[RawRow]:
    """The rows at the table's width. One that does not fit is an error, unless it is a closing remark."""
    width, misfit = len(layout.headings), None
    for number, raw_row in enumerate(raw_rows, layout.start + 1):
        if len(raw_row) == width and not misfit:
            yield raw_row
            continue
        cells = [cell.strip() for cell in raw_row]
        if any(cells[width:]) or (not aligned and 0 < sum(map(bool, cells)) < width):
            misfit = misfit or InputError(
                f"Row {number} has {counted(len(cells), 'cell')}, but the table has {width:,}: "
                f"{quoted(' | '.join(cells))}. Correct it, or set dataset.separator or dataset.header."
            )
            if not _is_remark(cells):
                raise misfit
            cells = [" ".join(cells)]
        elif misfit and any(map(is_number, cells)):
            raise misfit
        yield (cells + [""] * width)[:width]


def _is_remark(cells: RawRow) -> bool:
    """A sentence that happens to hold the separator."""
    return not is_number(cells[0]) and 3 * sum(map(is_number, cells)) < len(cells) and cells[0] != ""


def _blank(cells: pl.Series) -> pl.Series:
    return cells.is_null() if cells.dtype == pl.Float64 else stripped(cells).fill_null("") == ""


def _has_any(cells: pl.Series) -> bool:
    return not _blank(cells).all()


def _empty_rows(frame: pl.DataFrame) -> pl.Series | None:
    empty = pl.repeat(True, frame.height, eager=True)
    for cells in sorted(frame, key=lambda cells: cells.dtype == pl.String):
        if not (empty := empty & _blank(cells)).any():
            return None
    return empty


def _footer_rows(frame: pl.DataFrame, decimal: str | None) -> int:
    count = 0
    while count < min(_MOST_FOOTER_ROWS, frame.height - 1) and _ends_in_footer(frame[: frame.height - count]):
        count += 1
    return count + _ends_in_sums(frame[: frame.height - count], decimal)


def _ends_in_footer(frame: pl.DataFrame) -> bool:
    """Whether the last row is labelled as a total, or is one remark and no numbers."""
    row = frame.row(-1)
    cells = _texts(row)
    words = [cell for cell in cells if not is_number(cell) and not is_gap(cell)]
    if not words or words[0] != cells[0]:
        return False
    column = frame.to_series(next(at for at, cell in enumerate(row) if _texts([cell])))
    is_remark = len(words) == len(cells) and 2 * len(cells) <= len(_texts(frame.row(0)))
    if not (is_remark or re.match(TOTAL, words[0])) or column.dtype != pl.String:
        return False
    return (stripped(column) == words[0]).sum() == 1 or words[0] == "```"


def _ends_in_sums(frame: pl.DataFrame, decimal: str | None) -> bool:
    """Whether every number in the last row, of at least two, is the sum of those above it."""
    sums = 0
    for cells, last in zip(frame, frame.row(-1), strict=True):
        if frame.height <= _FEWEST_SUMMED_ROWS or not any(map(is_number, _texts([last]))):
            continue
        try:
            column = interpret(cells, (), decimal, categorical=False)
        except BadCell:
            return False
        if isinstance(column, Numbers):
            values = np.asarray(column.values)
            with np.errstate(all="ignore"):
                if not np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-6, atol=0):
                    return False
            sums += bool(np.count_nonzero(values[:-1]) > 2 and values[-1])
    return sums > 1


def _texts(row: Iterable[object]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]
