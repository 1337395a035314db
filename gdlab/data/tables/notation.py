"""How people write numbers, dates and missing values. The patterns suit both `re` and Polars."""

import re
from collections.abc import Iterable

USUAL_GAPS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none")
"""In lower case."""

CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺]|USD|EUR|GBP|CHF)"
SPACE = r"[ \u00a0\u2009\u202f]"


def _digits(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{SPACE}|[{thousands}'’])[0-9]{{3}})+"
    in_lakhs = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    whole = f"{grouped}|{in_lakhs}|[0-9]+" if thousands == "," else f"{grouped}|[0-9]+"
    return rf"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
"""A number without its sign, by its decimal mark."""

BEFORE = rf"(?:[+−(-]?(?:{CURRENCY}{SPACE}?)?|{CURRENCY}{SPACE}?[+−(-])"
UNIT = r"(?:[%‰°$€£¥₹₩₽₺]|[^\W\d_])(?:[^\W\d]|[$/°²³.]){0,11}[23]?"
AFTER = rf"(?:{SPACE}?{UNIT})?\)?"
NUMBER = {mark: f"^{BEFORE}{digits}{AFTER}$" for mark, digits in DIGITS.items()}
"""A whole cell such as -1.5, ($1,200) or 12 kg, by its decimal mark."""

_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]{0,6}\.?"
_DAY = "|".join(
    [
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}",
        r"(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])",
        rf"\d\d?\.?[ -]?{_MONTH},?[ -]?\d{{2,4}}",
        rf"(?:[a-z]+,? )?{_MONTH}[ -](?:\d\d?,? )?\d{{2,4}}",
    ]
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(?: ?(?:[a-z]{1,4}|[+-]\d\d:?\d\d))?"
DATE = rf"(?i)^(?:(?:{_DAY})(?:,?[ t]{_TIME})?|{_TIME}|\d{{8}}t\d{{6}}z?)$"

TOTAL = r"(?i)^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|合計|итого) ?:?$"

_WITH_MARK = {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}


class BadCell(Exception):
    """A cell that cannot be used. Whoever catches this knows the name of the column."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


def is_gap(cell: str) -> bool:
    return cell.lower() in USUAL_GAPS


def is_number(cell: str) -> bool:
    return any(pattern.match(cell) for pattern in _WITH_MARK.values())


def decimal_mark(cells: Iterable[str], separator: str | None = None) -> str | None:
    """The decimal mark that a sample of cells shows, or else the one that goes with the separator."""
    shown, has_commas = set(), False
    for cell in cells:
        marks = [mark for mark, pattern in _WITH_MARK.items() if pattern.match(cell)]
        if len(marks) == 1:
            shown.add(marks[0])
        has_commas |= bool(marks) and "," in cell
    if shown:
        return shown.pop() if len(shown) == 1 else None
    return None if separator == ";" or (has_commas and separator != ",") else "."
