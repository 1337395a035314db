"""Delimited text. The `csv` module reads any file; Polars reads a large regular one much faster."""

import bz2
import codecs
import csv
import gzip
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import polars as pl

from gdlab.data.config import SEPARATORS, File
from gdlab.data.files.body import as_frame, to_table
from gdlab.data.files.layout import HEAD_ROWS, Layout, RawRow, find_layout
from gdlab.data.limits import MOST_COLUMNS, validate_size
from gdlab.data.tables.notation import decimal_mark, is_number
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_HEAD_CHARACTERS = 2**16
_FEWEST_HEAD_LINES = 20
_LIBSVM_LINE = re.compile(r"\s*[+-]?[\d.e+-]+(\s+\d+:[\d.e+-]+)+\s*")


def opener(path: Path) -> Callable[..., Any]:
    return COMPRESSIONS.get(path.suffix.lower()) or open


def read_text(path: Path, file: File) -> Table:
    try:
        return _read(path, file)
    except UnicodeError as error:
        raise InputError(
            f"'{file.path}' is not {file.encoding} text. Set dataset.encoding: cp1252 for most Windows "
            "files, utf-16 for Excel's Unicode text. If it is not text at all, set dataset.format."
        ) from error
    except (csv.Error, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read '{file.path}': {error}.") from error


def _read(path: Path, file: File) -> Table:
    with _open(path, file) as stream:
        lines = _head(stream, file)
        separator = _separator(lines, file)
        head = list(_split_rows(lines, separator))
        layout = find_layout(head, file)
        decimal = file.decimal or decimal_mark(chain.from_iterable(layout.sample), separator)
        frame = None
        if following := stream.readline():
            skipped = sum(1 + "".join(raw_row).count("\n") for raw_row in head[: layout.start])
            _validate_size(path, lines[skipped:], layout)
            frame = _read_quickly(
                path, file, getattr(stream, "newlines", None), skipped, separator, layout, decimal
            )
        if frame is None:
            raw_rows = _all_records(chain(lines, [following] if following else [], stream), separator)
            frame = as_frame(islice(raw_rows, layout.start, None), layout, aligned=separator != " ")
    table = to_table(frame, layout, file, decimal)
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), repr(separator))
    return replace(table, source=f"{name}-separated text, {table.source}")


def _open(path: Path, file: File) -> IO[str]:
    stream: IO[str] = opener(path)(path, "rt", encoding="utf-8-sig" if _is_utf8(file) else file.encoding)
    return stream


def _is_utf8(file: File) -> bool:
    return codecs.lookup(file.encoding).name == "utf-8"


def _head(stream: IO[str], file: File) -> list[str]:
    lines = list(islice(stream, _FEWEST_HEAD_LINES + (file.header_row or 0)))
    size = 0
    for line in islice(stream, HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_CHARACTERS:
            break
    if lines and 3 * lines[0].count("\0") > len(lines[0]):
        raise UnicodeError  # UTF-16 without a byte-order mark decodes as UTF-8 full of NULs.
    if (
        lines
        and 2 * sum(bool(_LIBSVM_LINE.fullmatch(line)) for line in lines) > len(lines)
        and not file.separator
    ):
        raise InputError(f"'{file.path}' looks like LIBSVM: set dataset.format=libsvm.")
    return lines


def _separator(lines: list[str], file: File) -> str:
    """The separator that splits most lines alike. A comma comes late, since it may be a decimal mark."""
    if given := file.separator or {"tsv": "\t", "whitespace": " "}.get(file.format or ""):
        return given
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return declared[1]
    sample = lines[(file.header_row or 1) - 1 :]
    scores = {mark: _regularity(sample, mark) for mark in SEPARATORS.values()}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] else ","


def _regularity(lines: list[str], separator: str) -> tuple[bool, int]:
    """Whether splitting gives numbers, and how many lines it gives the usual number of cells."""
    raw_rows = []
    with suppress(csv.Error):
        raw_rows = [raw_row for raw_row in _split_rows(lines, separator) if any(raw_row)]
    if separator == " ":
        raw_rows = [raw_row for raw_row in raw_rows if not any(cell.endswith((",", ";")) for cell in raw_row)]
    numeric = [raw_row for raw_row in raw_rows if any(is_number(cell.strip()) for cell in raw_row)]
    widths = Counter(len(raw_row) for raw_row in numeric or raw_rows)
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    if width == 1 or (separator == " " and not numeric):
        return False, 0
    return bool(numeric), sum(len(raw_row) == width for raw_row in raw_rows)


def _split_rows(lines: Iterable[str], separator: str) -> Iterator[RawRow]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _all_records(lines: Iterable[str], separator: str) -> Iterator[RawRow]:
    """An added empty line comes out as an empty row, unless a quote has swallowed the rest of the file."""
    row, raw_row = 0, []
    try:
        for raw_row in _split_rows(chain(lines, ["\n"]), separator):
            row += 1
            yield raw_row
    except csv.Error:
        row, raw_row = row + 1, ["too long"]
    if raw_row:
        raise InputError(f'Row {row} opens a quote (") that is never closed. Correct it.')


def _validate_size(path: Path, lines: list[str], layout: Layout) -> None:
    """Estimate the rows from the first lines, so as not to run out of memory while reading."""
    rows = path.stat().st_size * len(lines) // max(1, sum(map(len, lines)))
    validate_size(
        rows, min(len(layout.headings), MOST_COLUMNS), f"'{path.name}' is too large: keep fewer rows."
    )


def _read_quickly(
    path: Path,
    file: File,
    newlines: object,
    skipped: int,
    separator: str,
    layout: Layout,
    decimal: str | None,
) -> pl.DataFrame | None:
    """The rows below the first `skipped` lines; None if Polars might read them otherwise than `csv`."""
    source: Path | bytes = path.resolve()
    if opener(path) is not open or not _is_utf8(file) or newlines not in ("\n", "\r\n"):
        with _open(path, file) as stream:
            source = stream.read().encode()
    as_text = {str(position): pl.String() for position in range(len(layout.headings))}
    sample = as_frame(layout.sample, layout)
    as_floats = {
        column.name: pl.Float64()
        for column in sample
        if decimal == "."
        and column.count()
        and column.cast(pl.Float64, strict=False).count() == column.count()
    }
    for schema in [as_text | as_floats] * bool(as_floats) + [as_text]:
        with suppress(pl.exceptions.PolarsError, UserWarning), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            frame = pl.read_csv(
                source, has_header=False, separator=separator, skip_lines=skipped, schema=schema, glob=False
            )
            return frame if _is_regular(frame, separator) else None
    return None


def _is_regular(frame: pl.DataFrame, separator: str) -> bool:
    """Polars keeps quotes that follow a space, and takes each of several spaces for a separator."""
    if separator == " " and len({column.null_count() for column in frame}) > 1:
        return False
    texts = (column for column in frame if column.dtype == pl.String)
    return not any(
        column.str.starts_with(" ").any() and column.str.contains('^ +"').any() for column in texts
    )
