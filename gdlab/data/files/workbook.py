"""Spreadsheets: Excel's formats and OpenDocument."""

import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from xml.etree import ElementTree

from gdlab.data.config import File
from gdlab.data.files.body import as_frame, to_table
from gdlab.data.files.contents import Contents, opened, reading
from gdlab.data.files.layout import HEAD_ROWS, find_layout
from gdlab.data.files.lines import RawRow
from gdlab.data.tables.columns import number_text
from gdlab.data.tables.names import Index, counted, listed, quoted
from gdlab.data.tables.notation import decimal_mark, is_number
from gdlab.data.tables.table import Table
from gdlab.errors import unknown

_Range = tuple[tuple[int, int], tuple[int, int]]
"""The row and column of its first cell, and of its last."""
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_workbook(contents: Contents, file: File) -> Table:
    from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetVisibleEnum

    with reading(file, "a workbook"), opened(contents) as stream:
        book = CalamineWorkbook.from_filelike(stream)
        visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
        names = visible if file.sheet is None else [_sheet_name(file.sheet, book.sheet_names)]
        # A cover sheet holds no table. If none does, the first sheet comes round again.
        for name in names + names[:1]:
            merged: Iterable[_Range]
            try:
                sheet = book.get_sheet_by_name(name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except MergedCellsNotSupported:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                merged = _merged_in_ods(zipfile.ZipFile(stream).read("content.xml"), name)
            if min(sheet.height, sheet.width) > 1:
                break
        values = sheet.to_python(skip_empty_area=False)
        texts = (value for row in values[:HEAD_ROWS] for value in row if isinstance(value, str))
        decimal = file.decimal or decimal_mark(texts) or "."
        raw_rows = [[_cell_text(value, decimal) for value in row] for row in values]
        filled = _fill_merged(raw_rows, merged)
    layout = find_layout(raw_rows[: HEAD_ROWS + (file.header_row or 0)], file)
    table = to_table(as_frame(raw_rows[layout.start :], layout), layout, file, decimal)
    notes = []
    if others := [other for other in names if other != name]:
        notes.append(f"Read the sheet {quoted(name)}; dataset.sheet can choose {listed(others)}.")
    if filled:
        notes.append(f"Gave {counted(filled, 'cell')} the value of the cell that they are merged with.")
    return replace(table, source=f"sheet {quoted(name)}, {table.source}", notes=(*notes, *table.notes))


def _sheet_name(wanted: str, names: list[str]) -> str:
    if (position := Index(names).find(wanted)) is not None:
        return names[position]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    raise unknown("sheet", wanted, names)


def _cell_text(value: object, decimal: str) -> str:
    return number_text(value).replace(".", decimal) if isinstance(value, float) else str(value)


def _fill_merged(rows: list[RawRow], merged: Iterable[_Range]) -> int:
    """Returns how many cells it filled. A title or a footnote stays one cell, however far it reaches."""
    filled = 0
    for (top, left), (bottom, right) in merged:
        if top >= len(rows) or not (value := "".join(rows[top][left : left + 1])):
            continue
        for row in rows[top : bottom + 1]:
            others = row[:left] + row[right + 1 :]
            stop = min(right + 1, len(row)) if any(map(is_number, others)) else left + any(others)
            filled += row[left:stop].count("")
            row[left:stop] = [value] * (stop - left)
    return filled


def _merged_in_ods(content: bytes, sheet: str) -> Iterator[_Range]:
    """Calamine does not report these."""
    if b"-spanned" not in content:
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    top = 0
    for row in next(table for table in tables if table.get(f"{_ODS}name") == sheet).iter(f"{_ODS}table-row"):
        left = 0
        for cell in row:
            height, width = (int(cell.get(f"{_ODS}number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))
