"""Lines of text: which are comments or prose, and how the `csv` module splits the others."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from gdlab.data.tables.names import quoted
from gdlab.data.tables.notation import is_bare_number
from gdlab.errors import InputError

RawRow = list[str]

COMMENT_MARK = r"^ *(?:#|%|//)"
_COMMENT = re.compile(rf"(?!#N/A|#NV\b|#[A-Z/0]+[!?]){COMMENT_MARK}+ *")  # Not a spreadsheet's error
_SENTENCE = re.compile(
    r" (?:the|of|by|and|for|with|is|are|was|were|this)\s"
    r"|^(?:The|This|These|Please) |^(?=.*[.!:]$)[A-Z].* [a-z]+\b"
)


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def uncommented(line: str) -> str:
    return _COMMENT.sub("", line).strip()


def is_prose(line: str) -> bool:
    """Separators without a space after them show a row, whatever its words."""
    return bool(_SENTENCE.search(uncommented(line))) and not re.search(r"\S[,;\t|]\S", line)


def split(lines: Iterable[str], separator: str) -> Iterator[RawRow]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def records(lines: Iterable[str], separator: str, comments: bool) -> Iterator[tuple[str, RawRow]]:
    """Each row's text and cells. A comment has no cells, and a quote in it opens nothing."""
    taken: list[str] = []
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        for line in lines:
            taken.append(line)
            yield "\n" if comments and len(taken) == 1 and is_comment(line) else line
        ended = True

    number = 0
    try:
        for number, cells in enumerate(split(feed(), separator), 1):
            if ended:
                break
            text = "".join(taken)
            if len(taken) > 1 and holds_rows(text, separator, len(cells)):
                raise InputError(
                    f'Row {number} opens a quote (") that swallows the rows below it, up to the next quote: '
                    f"{quoted(taken[0].strip())}. Take both quotes out."
                )
            taken.clear()
            yield text, cells
    except csv.Error:  # The cell has grown too long.
        number += 1
    if taken:
        raise InputError(f'Row {number} opens a quote (") that is never closed. Correct it.')


def holds_rows(text: str, separator: str, width: int) -> bool:
    """Whether two successive lines of one record are rows of their own, with a number in the same column."""
    rows = [
        cells for cells in split(text.replace('"', "").split("\n"), separator) if sum(map(bool, cells)) > 1
    ]
    return any(
        len(upper) == len(lower) >= width
        and any(
            is_bare_number(a.strip()) and is_bare_number(b.strip()) for a, b in zip(upper, lower, strict=True)
        )
        for upper, lower in pairwise(rows)
    )
