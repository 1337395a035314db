"""Make a table of the rows below the header, without empty rows and columns, totals and footnotes."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from gdlab.data.config import File
from gdlab.data.files import totals
from gdlab.data.files.layout import Layout
from gdlab.data.files.lines import RawRow, is_prose
from gdlab.data.tables.cells import stripped
from gdlab.data.tables.columns import Rows
from gdlab.data.tables.names import counted, quoted
from gdlab.data.tables.notation import is_gap, is_number
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_BATCH_CELLS = 2**18
_MOST_FOOTER_ROWS = 20


def as_frame(raw_rows: Iterable[RawRow], layout: Layout) -> pl.DataFrame:
    """The rows as columns of text."""
    width = len(layout.headings)
    rows = _fitted(raw_rows, layout)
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
    if footer := _footer_rows(frame, layout, file) if file.footer is None else file.footer:
        if footer >= frame.height:
            raise InputError(f"dataset.footer={footer} leaves none of the {frame.height:,} rows.")
        notes += (
            f"Skipped {counted(footer, 'row')} below the data, from {_row(frame, numbers, -footer)}; "
            "dataset.footer sets how many.",
        )
        frame, numbers = frame[:-footer], numbers[:-footer]
    if (sums := _total_rows(frame, numbers, layout, file, decimal)).any():
        count, first = counted(int(sums.sum()), "row"), _row(frame, numbers, int(sums.argmax()))
        notes += (f"Skipped {count} of totals, such as {first}; dataset.totals=keep reads them as data.",)
        frame, numbers = frame.filter(~sums), np.asarray(numbers)[~sums]
    kept = [
        (name, cells) for name, cells in zip(layout.headings, frame, strict=True) if name or _has_any(cells)
    ]
    header = "no header" if layout.header is None else f"header in row {layout.header + 1}"
    headings, cells = zip(*kept, strict=True)
    return Table(headings, cells, numbers, header, notes, decimal, row_names=layout.row_names)


def _row(frame: pl.DataFrame, numbers: Rows, at: int) -> str:
    return f"row {numbers[at]}: {quoted(' '.join(_texts(frame.row(at))))}"


def _total_rows(
    frame: pl.DataFrame, numbers: Rows, layout: Layout, file: File, decimal: str | None
) -> totals.Mask:
    if file.totals == "keep" or (file.totals is None and file.footer == 0):
        return np.zeros(frame.height, dtype=bool)
    sure, doubtful = totals.find_totals(frame, layout.numeric, decimal)
    if doubtful.any() and file.totals is None:
        raise InputError(
            f"In '{file.path}', {_row(frame, numbers, int(doubtful.argmax()))} is labelled as a total, but "
            "does not hold the sums of other rows. Set dataset.totals=skip or dataset.totals=keep."
        )
    sums = sure | doubtful
    if sums.all():
        raise InputError(f"'{file.path}' has only totals. Set dataset.totals=keep.")
    if file.footer is None and not sums[-1]:
        sums[-1] = totals.ends_in_sums(
            (frame.filter(~sums) if sums.any() else frame)[:, list(layout.numeric)], decimal
        )
    return sums


def _fitted(raw_rows: Iterable[RawRow], layout: Layout) -> Iterator[RawRow]:
    """The rows at the table's width. One that does not fit is an error, unless it is a closing remark."""
    width, misfit = len(layout.headings), None
    for number, raw_row in enumerate(raw_rows, layout.start + 1):
        if len(raw_row) == width and not misfit:
            yield raw_row
            continue
        cells = [cell.strip() for cell in raw_row]
        if "".join(cells[width:]).startswith("#"):  # A comment ends the line.
            cells = cells[:width]
        if any(cells[width:]) or _is_short(cells, layout):
            fix = "set dataset.separator or dataset.header"
            if any("\n" in cell for cell in cells):
                fix = 'take out the quote (") that joins it to the next rows'
            misfit = misfit or InputError(
                f"Row {number} has {counted(len(cells), 'cell')}, but the table has {width:,}: "
                f"{quoted(' | '.join(cells))}. Correct it, or {fix}."
            )
            if not _is_remark(cells):
                raise misfit
            cells = [" ".join(cells)]
        elif misfit and any(map(is_number, cells)):
            raise misfit
        yield (cells + [""] * width)[:width]


def _is_short(cells: RawRow, layout: Layout) -> bool:
    """Nothing tells which cell a short row lacks, unless it stops just where the numbers do."""
    if not any(cells) or len(cells) >= layout.used_width:
        return False
    if layout.separator == " ":
        return True
    is_heading = len(cells) == 1 and not is_number(cells[0])
    return not is_heading and len(cells) != max(layout.numeric, default=0) + 1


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


def _footer_rows(frame: pl.DataFrame, layout: Layout, file: File) -> int:
    count, most = 0, min(_MOST_FOOTER_ROWS, frame.height - 1)
    while count < most and _ends_in_footer(frame[: frame.height - count], layout, file):
        count += 1
    return count


def _ends_in_footer(frame: pl.DataFrame, layout: Layout, file: File) -> bool:
    """Whether the last row is labelled as a total, or is one remark and no numbers."""
    row = frame.row(-1)
    cells = _texts(row)
    words = [cell for cell in cells if not is_number(cell) and not is_gap(cell)]
    if not words or words[0] != cells[0]:
        return False
    column = frame.to_series(next(at for at, cell in enumerate(row) if _texts([cell])))
    is_sentence = layout.separator == " " and is_prose(" ".join(cells))
    is_remark = len(words) == len(cells) and (is_sentence or 2 * len(cells) <= len(_texts(frame.row(0))))
    is_total = file.totals != "keep" and re.match(totals.LABEL, words[0])
    if not (is_remark or is_total) or column.dtype != pl.String:
        return False
    return (stripped(column) == words[0]).sum() == 1 or words[0] == "```"


def _texts(row: Iterable[object]) -> list[str]:
    return [text for cell in row if cell is not None and (text := str(cell).strip())]
