"""Find the header and the first row of data among the first rows of a file or sheet."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile, zip_longest
from statistics import median_high

from gdlab.data.config import File
from gdlab.data.files.headings import could_name_rows, headings_for, names_in
from gdlab.data.files.lines import RawRow, is_comment, is_prose
from gdlab.data.tables.names import counted, quoted
from gdlab.data.tables.notation import is_bare_number, is_gap, is_number
from gdlab.errors import InputError

HEAD_ROWS = 200
_NEAR_ROWS = 3
_UNIT = re.compile(
    r"[(\[].*[)\]]|[$€£%°-].{0,3}|[kcm]?m[²³23]?|[km]g|m/s|km/h|sq\.? ?ft|k?Pa|USD|EUR|years|units?"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_HEADER_FIX = "Set dataset.header to the number of the row that names the columns, or to false."
_RULE = re.compile(r"[-=_+*|: ]{4,}")


@dataclass(frozen=True)
class Layout:
    headings: tuple[str, ...]
    """One for each column; empty where there is none."""
    header: int | None
    start: int
    """The position of the first row that is data."""
    sample: list[RawRow]
    notes: tuple[str, ...]
    separator: str | None
    """None for a sheet."""
    numeric: tuple[int, ...]
    """The columns that hold mostly numbers."""
    row_names: int
    used_width: int
    """Without the empty columns at the end."""


@dataclass(frozen=True)
class _Body:
    """What the rows of data look like."""

    width: int
    filled: int
    numeric: list[int]
    bare: set[int]
    """The numeric columns that have no unit."""
    labels: set[tuple[int, str]]
    spaced: bool
    """Whether spaces part the cells, so that a row of another width has none in its place."""
    named_rows: bool
    numbered_rows: bool

    def words(self, row: RawRow) -> int:
        """How many cells hold words where the data holds numbers."""
        return sum(at < len(row) and not is_gap(row[at]) for at in self.numeric) - len(self.numbers(row))

    def numbers(self, row: RawRow) -> list[str]:
        cells = ((at, row[at]) for at in self.numeric if at < len(row))
        return [
            cell for at, cell in cells if is_number(cell) and not (at in self.bare and cell[-1].isalpha())
        ]

    def shares_a_label(self, row: RawRow) -> bool:
        return not self.labels.isdisjoint(enumerate(row))

    def is_wide(self, row: RawRow) -> bool:
        return 2 * _filled(row) > self.filled

    def is_full(self, row: RawRow) -> bool:
        return len(row) == self.width if self.spaced else _filled(row) >= self.filled

    def may_be_data(self, row: "_Row") -> bool:
        """Even if it is faulty, for it must not pass for a title."""
        if not self.spaced:
            return bool(self.numbers(row.cells)) or (self.is_wide(row.cells) and not row.is_prose)
        values = [is_bare_number(cell) or is_gap(cell) for cell in row.cells]
        is_enough = 2 * sum(values) >= min(len(values), len(self.numeric) + 1)
        return any(values) and is_enough and (all(values[-2:]) or not row.is_prose)


@dataclass(frozen=True)
class _Row:
    cells: RawRow
    text: str
    names: RawRow
    """What it would call the columns."""

    @property
    def is_comment(self) -> bool:
        return bool(self.text) and not self.cells

    @property
    def is_prose(self) -> bool:
        return is_prose(self.text)


def find_layout(
    raw_rows: list[RawRow], file: File, lines: Sequence[str] = (), separator: str | None = None
) -> Layout:
    """In a text file, `lines` has the text of each row, and a comment is a row without cells."""
    cells = [[cell.strip() for cell in raw_row] for raw_row in raw_rows]
    texts = [line.strip() for line in lines] or ["|".join(row) for row in cells]
    if not any(map(any, cells)):
        raise InputError(
            f"'{file.path}' {'has only comments' if any(map(is_comment, texts)) else 'is empty'}."
        )
    body = _describe(cells[file.header_row or 0 :], separator == " ")
    rows = [
        _Row(row, text, names_in(row, text, body.width, separator))
        for row, text in zip(cells, texts, strict=True)
    ]
    header, start = _find_header(rows, body, file)
    while header is not None and start < len(rows) and _is_subheading(cells[start], body, start - header):
        start += 1
    while 0 in body.numeric and start < len(rows) and rows[start].is_comment:
        start += 1
    sample = [row for row in cells[start:] if any(row)]
    if not sample:
        raise InputError(f"'{file.path}' has a header but no rows of data.")
    width = median_high(map(len, sample))
    headings, row_names = [""] * width, False
    if header is not None:
        headings, row_names = headings_for(rows[header].names, texts[header], sample, width, separator, file)
    numeric = tuple(at for at in body.numeric if at < len(headings))
    used = max(
        (at for row in (headings, *sample) for at, cell in enumerate(row[: len(headings)]) if cell), default=0
    )
    notes = tuple(_notes(rows[:start], header, body, file))
    return Layout(tuple(headings), header, start, sample, notes, separator, numeric, row_names, used + 1)


def longest_run(rows: list[RawRow]) -> list[RawRow]:
    """The most rows on end that have one width; of several such runs, the last. Prose has only short ones."""
    return max(reversed([list(run) for _, run in groupby(rows, len)]), key=len, default=[])


def _notes(above: list[_Row], header: int | None, body: _Body, file: File) -> Iterator[str]:
    if skipped := [at for at, row in enumerate(above) if at != header and (any(row.cells) or row.is_comment)]:
        first = quoted(" ".join(filter(None, above[skipped[0]].cells)) or above[skipped[0]].text)
        yield f"Skipped {counted(len(skipped), 'row')} above the data, such as row {skipped[0] + 1}: {first}."
    if header is None:
        return
    if above[header].is_comment and not above[header].text.startswith(above[header].names[0]):
        yield f"Took the columns' names from the comment in row {header + 1}."
    if file.header is None and any(map(is_bare_number, body.numbers(above[header].names))):
        yield f"Took row {header + 1} as the header, though it holds numbers; dataset.header sets it."


def _describe(rows: list[RawRow], spaced: bool) -> _Body:
    data = [row for row in rows if any(map(is_number, row))]
    data = longest_run(data) if spaced else data
    named = bool(data) and could_name_rows(data)
    numbered = named and data[0][0] in ("0", "1")
    # The last rows are the least likely to be a title.
    data = data[len(data) // 2 :] if len(data) > 20 else data
    columns = [[cell for cell in column if not is_gap(cell)] for column in zip_longest(*data, fillvalue="")]
    numeric = [
        at for at, cells in enumerate(columns) if cells and 2 * sum(map(is_number, cells)) >= len(cells)
    ]
    bare = {at for at in numeric if 2 * sum(cell[-1].isalpha() for cell in columns[at]) < len(columns[at])}
    labels = {(at, cell) for row in data[1:] for at, cell in enumerate(row) if cell and not is_number(cell)}
    usual = [row for row in data or rows if any(row)] or [[]]
    width, filled = median_high(map(len, usual)), median_high(map(_filled, usual))
    return _Body(width, filled, numeric, bare, labels, spaced, named, numbered)


def _find_header(rows: list[_Row], body: _Body, file: File) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the row where the data may start."""
    if file.header_row is not None:
        if file.header_row > len(rows) or not any(rows[file.header_row - 1].names):
            raise InputError(f"Row {file.header_row} of '{file.path}' is empty. {_HEADER_FIX}")
        return file.header_row - 1, file.header_row
    full = [at for at, row in enumerate(rows) if any(row.cells) and body.is_full(row.cells)]
    whole = (at for at in full if body.numbers(rows[at].cells) and not body.words(rows[at].cells))
    first_whole = start = next(whole, len(rows))
    for at in reversed(range(first_whole)):
        if body.may_be_data(rows[at]):
            start = at
        elif body.spaced and rows[at].cells:
            break
    if file.header is False:
        return None, start
    if not body.numeric:
        return full[0], full[0] + 1

    # Prose can have any number of words, so a header among it is known by being near the data.
    worded = [at for at in range(start if body.spaced else first_whole) if re.search(r"\w", rows[at].text)]
    near = list(takewhile(lambda at: rows[at].is_comment or not rows[at].is_prose, worded[::-1][:_NEAR_ROWS]))
    places = (
        at for at in range(first_whole) if at in near or (rows[at].cells and (at >= start or not body.spaced))
    )
    merits = {at: _merit(rows[at], body) for at in places if _may_be_header(rows[at], body)}
    header = _best_header(merits, rows, body, file) if merits else None
    if header is None and file.header:
        header = next((at for at in near if rows[at].is_comment and rows[at].names), full[0])
    first = first_whole if header is None else header
    if not file.header and _is_unclear([row.names for row in rows[first : first + 2]], body):
        raise InputError(
            f"Row {first + 1} of '{file.path}' could be data, or a header with numbers for names. "
            "Set dataset.header=true or dataset.header=false."
        )
    return header, start if header is None else header + 1


def _may_be_header(row: _Row, body: _Body) -> bool:
    if not body.words(row.names) or not body.is_wide(row.names) or _RULE.fullmatch(row.text):
        return False
    if row.is_comment:
        if row.names[0] == "#":  # The mark may head a column of row numbers.
            return not row.is_prose and (body.numbered_rows or not body.spaced)
        return not row.is_prose and not any(map(is_bare_number, row.names))
    fits = len(row.names) == body.width
    if not body.spaced:
        return fits or not row.is_prose
    # Names that do not fit the data are a fault to report. A title starts with a capital.
    return fits or (len(row.names) == body.width - 1 and body.named_rows) or row.text[0].islower()


def _is_unclear(rows: list[RawRow], body: _Body) -> bool:
    """Whether the first row is numbers that look like names, or mostly numbers and yet has a word."""
    if len(rows) < 2:
        return False
    numbers, words = body.numbers(rows[0]), body.words(rows[0])
    if _are_names(numbers, body.numbers(rows[1])):
        return not words and len(numbers) > 1
    return 0 < words <= sum(number[-1].isdigit() for number in numbers)


def _merit(row: _Row, body: _Body) -> float:
    """A header names more columns than a title or group names do, and holds neither data nor units."""
    names = row.names
    is_like_data = any(map(is_bare_number, names)) or bool(body.numbers(names)) or body.shares_a_label(names)
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in names)
    count = min(len({cell for cell in names if cell}), body.width)
    if body.spaced:
        count = body.width - (len(names) not in (body.width, body.width - body.named_rows))
    # A header may leave a column unnamed, so other rows must lose more than one point.
    doubts = (
        2 * is_like_data + 1.25 * row.is_comment + 0.75 * row.is_prose + 0.25 * (_filled(names) > body.width)
    )
    return count - units / 2 - doubts


def _best_header(merits: dict[int, float], rows: list[_Row], body: _Body, file: File) -> int:
    best = max(merits, key=lambda at: (merits[at], at))
    if merits.get(best - 1) == merits[best]:
        is_title = body.spaced and rows[best - 1].text[0].isupper() and body.words(rows[best].names) > 1
        if not (is_title or rows[best].is_comment):
            raise InputError(
                f"Row {best} or row {best + 1} of '{file.path}' could be the header. {_HEADER_FIX}"
            )
    return best


def _is_subheading(row: RawRow, body: _Body, distance: int) -> bool:
    """Units or a rule, just under the header."""
    has_numbers = any(re.search(r"\d\d|(?<![^\W\d])\d", cell) for cell in row)
    if distance > 2 or has_numbers or body.shares_a_label(row):
        return False
    fewest_words = 1 if any(map(_UNIT.fullmatch, row)) else 2
    return body.words(row) >= fewest_words or bool(_RULE.fullmatch("".join(row)))


def _are_names(cells: list[str], below: list[str]) -> bool:
    """Whether the numbers are 0, 1, 2, … as pandas names columns, or rising years, unlike those below."""
    if not cells or not below or not all(map(str.isdecimal, cells)):
        return False
    numbers = list(map(int, cells))
    if all(map(_YEAR.fullmatch, cells)):
        return numbers == sorted(set(numbers)) and not all(map(_YEAR.fullmatch, below))
    return len(cells) > 2 and numbers == list(range(len(cells))) and below[0] not in ("0", "1")


def _filled(row: RawRow) -> int:
    return sum(map(bool, row))
