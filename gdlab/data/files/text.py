"""Delimited text. The `csv` module reads any file; Polars reads a large regular one much faster."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import polars as pl

from gdlab.data.config import SEPARATORS, File
from gdlab.data.files.body import as_frame, to_table
from gdlab.data.files.contents import Contents, opened_as_text
from gdlab.data.files.layout import HEAD_ROWS, Layout, find_layout, longest_run
from gdlab.data.files.lines import RawRow, is_comment, records, split, uncommented
from gdlab.data.files.regular import read_regular
from gdlab.data.tables.names import counted, quoted
from gdlab.data.tables.notation import decimal_mark, is_number
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_HEAD_CHARACTERS = 2**16
_FEWEST_HEAD_LINES = 20
_MOST_HEAD_LINES = 10_000


def read_text(contents: Contents, file: File) -> Table:
    with opened_as_text(contents, file) as stream:
        lines = _head(stream, file)
        has_comments = _has_comments(lines, file)
        separator = _separator(["\n" if has_comments and is_comment(line) else line for line in lines], file)
        rest = records(chain(lines, stream), separator, has_comments)
        head = list(islice(rest, len(lines)))
        layout = find_layout([cells for _, cells in head], file, [text for text, _ in head], separator)
        decimal = file.decimal or decimal_mark(chain.from_iterable(layout.sample), separator)
        frame = None
        comments: dict[int, str] = {}
        if following := list(islice(rest, 1)):
            skipped = sum(text.count("\n") for text, _ in head[: layout.start])
            if not file.is_utf8 or getattr(stream, "newlines", None) not in ("\n", "\r\n"):
                with opened_as_text(contents, file) as whole:
                    contents = whole.read().encode()
            frame = read_regular(contents, skipped, layout, decimal, has_comments)

        def raw_rows() -> Iterator[RawRow]:
            for number, (text, cells) in enumerate(
                chain(head[layout.start :], following, rest), layout.start
            ):
                if not cells and text.strip():
                    comments[number + 1] = text.strip()
                yield cells

        if frame is None:
            frame = as_frame(raw_rows(), layout)
    if comments:
        layout = replace(layout, notes=(*layout.notes, _note_on_comments(comments, frame, layout, file)))
    table = to_table(frame, layout, file, decimal)
    name = next((name for name, mark in SEPARATORS.items() if mark == separator), repr(separator))
    return replace(table, source=f"{name}-separated text, {table.source}")


def _head(stream: IO[str], file: File) -> list[str]:
    """Enough lines to show the layout. Comments do not count towards them."""
    above = file.header_row or 0
    lines, count, size = list(islice(stream, above)), 0, 0
    for line in islice(stream, _MOST_HEAD_LINES):
        lines.append(line)
        if not is_comment(line):
            count, size = count + 1, size + len(line)
        if count >= HEAD_ROWS or (count >= _FEWEST_HEAD_LINES and size > _HEAD_CHARACTERS):
            break
    if lines and 3 * lines[0].count("\0") > len(lines[0]):
        raise UnicodeError  # UTF-16 without a byte-order mark decodes as UTF-8 full of NULs.
    return lines


def _has_comments(lines: list[str], file: File) -> bool:
    """A mark that starts every row, as in #1 or #ff0000, belongs to the data."""
    if file.comments is not None:
        return file.comments == "skip"
    marked = [is_comment(line) for line in lines if re.search(r"\d", line)]
    return marked.count(False) > 1 or marked.count(True) < 2 or (is_comment(lines[0]) and not marked[-1])


def _note_on_comments(comments: dict[int, str], frame: pl.DataFrame, layout: Layout, file: File) -> str:
    """A row of data may be commented out; but a label may also start with the mark, as #2 pencil does."""
    if file.comments is None and 0 not in layout.numeric:
        known = set(frame.to_series(0).str.strip_chars())
        labels: dict[int, str] = {}
        for number, line in comments.items():
            label, *others = next(split([line], layout.separator or ","))
            if len(others) + 1 == frame.width and any(is_number(cell.strip()) for cell in others):
                labels |= {} if uncommented(label).strip('"') in known else {number: label}
        repeats = len(set(labels.values())) < len(labels) or len(labels) > max(2, frame.height / 4)
        for number, label in labels.items():
            if repeats or label[1:2].isdigit():
                raise InputError(
                    f"Row {number} of '{file.path}' could be a comment, or data that starts with "
                    f"{quoted(label)}. Set dataset.comments=skip or dataset.comments=keep."
                )
    number, line = next(iter(comments.items()))
    return (
        f"Skipped {counted(len(comments), 'comment')} among the data, such as row {number}: {quoted(line)}; "
        "dataset.comments=keep reads them as rows."
    )


def _separator(lines: list[str], file: File) -> str:
    """The separator that splits most lines alike. A comma comes late, since it may be a decimal mark."""
    if given := file.separator or {"tsv": "\t", "whitespace": " "}.get(file.format or ""):
        return given
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return declared[1]
    sample = lines[(file.header_row or 1) - 1 :]
    scores = {mark: _regularity(sample, mark) for mark in SEPARATORS.values()}
    if scores[" "][:2] >= scores[","][:2]:  # Then every comma lies within a number.
        del scores[","]
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] else ","


def _regularity(lines: list[str], separator: str) -> tuple[bool, int, int]:
    """Whether splitting gives numbers, and how many lines it gives the usual width: on end, and in all."""
    raw_rows = []
    with suppress(csv.Error):
        # Line by line, so that a stray quote spoils only its own.
        split_lines = (next(split([line], separator)) for line in lines)
        raw_rows = [[cell.strip() for cell in raw_row] for raw_row in split_lines if any(raw_row)]
    if separator == " ":
        raw_rows = [raw_row for raw_row in raw_rows if not any(map(_holds_a_separator, raw_row))]
    numeric = [raw_row for raw_row in raw_rows if any(map(is_number, raw_row))]
    run = longest_run(numeric or raw_rows)
    if not run or len(run[0]) == 1 or (separator == " " and not numeric):
        return False, 0, 0
    return bool(numeric), len(run), sum(len(raw_row) == len(run[0]) for raw_row in raw_rows)


def _holds_a_separator(cell: str) -> bool:
    is_within = re.search(r"[,;]\W?\d", cell) and not is_number(cell)
    return bool(is_within) or cell != cell.strip(",;")
