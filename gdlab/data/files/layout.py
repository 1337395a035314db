"""Find the header and the first row of data among the first rows of a file or sheet."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median_high

from gdlab.data.config import File
from gdlab.data.tables.frames import heading
from gdlab.data.tables.names import counted, quoted
from gdlab.data.tables.notation import is_gap, is_number
from gdlab.errors import InputError

RawRow = list[str]

HEAD_ROWS = 200
_UNIT = re.compile(
    r"[(\[].*[)\]]|[$€£%°-].{0,3}|[kcm]?m[²³23]?|[km]g|m/s|km/h|sq\.? ?ft|k?Pa|USD|EUR|years|units?"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_HEADER_FIX = "Set dataset.header to the number of the row that names the columns, or to false."


@dataclass(frozen=True)
class Layout:
    headings: tuple[str, ...]
    """One for each column; empty where there is none."""
    header: int | None
    start: int
    """The position of the first row that is data."""
    sample: list[RawRow]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Body:
    """What the rows of data look like."""

    filled: int
    numeric: list[int]
    labels: set[tuple[int, str]]

    def words(self, row: RawRow) -> int:
        """How many cells hold words where the data holds numbers."""
        return sum(not is_gap(row[at]) and not is_number(row[at]) for at in self.numeric if at < len(row))

    def numbers(self, row: RawRow) -> list[str]:
        return [row[at] for at in self.numeric if at < len(row) and is_number(row[at])]

    def shares_a_label(self, row: RawRow) -> bool:
        return not self.labels.isdisjoint(enumerate(row))

    def is_wide(self, row: RawRow) -> bool:
        return 2 * _filled(row) > self.filled


def find_layout(raw_rows: list[RawRow], file: File) -> Layout:
    rows = [[cell.strip() for cell in raw_row] for raw_row in raw_rows]
    if not any(map(any, rows)):
        raise InputError(f"'{file.path}' is empty.")
    body = _describe(rows[file.header_row or 0 :])
    header = _find_header(rows, body, file)
    if header is None:
        start = next((at for at, row in enumerate(rows) if body.is_wide(row) or body.numbers(row)), 0)
    else:
        start = header + 1
        while start < len(rows) and _is_subheading(rows[start], body, start - header):
            start += 1
    sample = [row for row in rows[start:] if any(row)]
    if not sample:
        raise InputError(f"'{file.path}' has a header but no rows of data.")
    width = median_high(map(len, sample))
    headings = [""] * width if header is None else _headings(rows[header], sample, width)

    notes = []
    if skipped := [at for at in range(start) if at != header and any(rows[at])]:
        first = quoted(" ".join(filter(None, rows[skipped[0]])))
        count = counted(len(skipped), "row")
        notes.append(f"Skipped {count} above the data, such as row {skipped[0] + 1}: {first}.")
    if (
        header is not None
        and file.header is None
        and any(n[-1].isdigit() for n in body.numbers(rows[header]))
    ):
        notes.append(f"Took row {header + 1} as the header, though it holds numbers; dataset.header sets it.")
    return Layout(tuple(headings), header, start, sample, tuple(notes))


def _describe(rows: list[RawRow]) -> _Body:
    data = [row for row in rows if any(map(is_number, row))]
    # The last rows are the least likely to be a title.
    data = data[len(data) // 2 :] if len(data) > 20 else data
    columns = [[cell for cell in column if not is_gap(cell)] for column in zip_longest(*data, fillvalue="")]
    numeric = [
        at for at, cells in enumerate(columns) if cells and 2 * sum(map(is_number, cells)) >= len(cells)
    ]
    labels = {(at, cell) for row in data[1:] for at, cell in enumerate(row) if cell and not is_number(cell)}
    return _Body(median_high([_filled(row) for row in data or rows if any(row)] or [0]), numeric, labels)


def _find_header(rows: list[RawRow], body: _Body, file: File) -> int | None:
    if file.header is False:
        return None
    if file.header_row is not None:
        if file.header_row > len(rows) or not any(rows[file.header_row - 1]):
            raise InputError(f"Row {file.header_row} of '{file.path}' is empty. {_HEADER_FIX}")
        return file.header_row - 1
    full = [at for at, row in enumerate(rows) if _filled(row) >= body.filled]
    if not body.numeric:
        return full[0]
    first_data = next((at for at in full if body.numbers(rows[at]) and not body.words(rows[at])), len(rows))
    candidates = [at for at, row in enumerate(rows[:first_data]) if body.words(row) and body.is_wide(row)]
    if not candidates and file.header:
        return full[0]
    header = _best_header({at: _merit(rows[at], body) for at in candidates}, file) if candidates else None
    first = first_data if header is None else header
    if not file.header and _is_unclear(rows[first : first + 2], body):
        raise InputError(
            f"Row {first + 1} of '{file.path}' could be data, or a header with numbers for names. "
            "Set dataset.header=true or dataset.header=false."
        )
    return header


def _is_unclear(rows: list[RawRow], body: _Body) -> bool:
    """Whether the first row is numbers that look like names, or mostly numbers and yet has a word."""
    if len(rows) < 2:
        return False
    numbers, words = body.numbers(rows[0]), body.words(rows[0])
    if _are_names(numbers, body.numbers(rows[1])):
        return not words and len(numbers) > 1
    return 0 < words <= sum(number[-1].isdigit() for number in numbers)


def _merit(row: RawRow, body: _Body) -> float:
    """A header names more columns than a title or group names do, and holds neither data nor units."""
    is_like_data = any(map(is_number, row)) or body.shares_a_label(row)
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in row)
    # A header may leave a column unnamed, so a row that looks like data must lose more than one point.
    return len({cell for cell in row if cell}) - 2 * is_like_data - units / 2


def _best_header(merits: dict[int, float], file: File) -> int:
    best = max(merits, key=lambda at: (merits[at], at))
    if merits.get(best - 1) == merits[best]:
        raise InputError(f"Row {best} or row {best + 1} of '{file.path}' could be the header. {_HEADER_FIX}")
    return best


def _is_subheading(row: RawRow, body: _Body, distance: int) -> bool:
    """Units or a rule, just under the header."""
    has_numbers = any(re.search(r"\d\d|(?<![^\W\d])\d", cell) for cell in row)
    if distance > 2 or has_numbers or body.shares_a_label(row):
        return False
    return body.words(row) >= (1 if any(map(_UNIT.fullmatch, row)) else 2)


def _are_names(cells: list[str], below: list[str]) -> bool:
    """Whether the numbers are 0, 1, 2, … as pandas names columns, or rising years, unlike those below."""
    if not cells or not below or not all(map(str.isdecimal, cells)):
        return False
    numbers = list(map(int, cells))
    if all(map(_YEAR.fullmatch, cells)):
        return numbers == sorted(set(numbers)) and not all(map(_YEAR.fullmatch, below))
    return len(cells) > 2 and numbers == list(range(len(cells))) and below[0] not in ("0", "1")


def _headings(header: RawRow, sample: list[RawRow], width: int) -> list[str]:
    names = [heading(cell) for cell in header]
    if names[0] == "#" and len(names) == width + 1:  # NumPy writes the header as a comment.
        return names[1:]
    has_row_names = sample[0][0] in ("0", "1") or not is_number(sample[0][0])
    is_distinct = len({row[0] for row in sample}) == len(sample)
    if len(names) == width - 1 and sample[0][-1] and has_row_names and is_distinct:  # As R writes it.
        return ["", *names]
    if all(not any(row[len(names) :]) for row in sample):  # A separator ends each row.
        return names + [""] * (width - len(names))
    return names


def _filled(row: RawRow) -> int:
    return sum(map(bool, row))
