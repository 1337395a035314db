"""How people write numbers, dates and missing values. The patterns suit both `re` and Polars."""

import re
from collections.abc import Iterable
from functools import cache

GAP_MARKS = ("", "?", "#n/a", "<na>", "nan", "nat")
"""Missing in any column. In lower case."""
GAP_WORDS = ("na", "n/a", "none", "null")
"""Missing among numbers. Among labels they may mean no garage, or North America."""

SPACE = r"[ \u00a0\u2009\u202f]"
MINUS = r"[\-−‐‑‒–—﹣－]"
_SIGN = rf"(?:\+|{MINUS})"
_SYMBOL = r"[$¢£¥฿\u20a0-\u20bf]"
_SIGN_OF_MONEY = rf"[A-Z]{{0,3}}{_SYMBOL}|USD|EUR|GBP|CHF|R[sp]\.?"
_WORD_FOR_MONEY = (
    r"AED|ARS|AUD|BRL|CAD|CLP|CNY|COP|CZK|DKK|EGP|HKD|HUF|IDR|ILS|INR|JPY|KES|KRW|MXN|MYR|NGN|NOK|NZD|PHP|PKR"
    r"|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|VND|ZAR|RM|KSh|[kK]r\.?|Fr\.|zł|Kč|(?i:euro|dollar|pound|rupee)s?"
)
CURRENCY = f"(?:{_SIGN_OF_MONEY}|{_WORD_FOR_MONEY})"


def _digits(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{SPACE}|[{thousands}'’])[0-9]{{3}})+"
    in_lakhs = rf"[1-9][0-9]?(?:[{thousands}][0-9]{{2}})+[{thousands}][0-9]{{3}}"
    whole = f"{grouped}|{in_lakhs}|[0-9]+" if thousands == "," else f"{grouped}|[0-9]+"
    # 1.5D2 is Fortran's, and 1D2 is a code.
    fraction = f"[{decimal}][0-9]+(?:[dD][0-9]+)?"
    exponent = rf"(?:(?:[eE]| ?[×x*] ?10\^){_SIGN}?|[dD]{_SIGN})[0-9]+"
    return rf"(?:(?:{whole})(?:{fraction}|[{decimal}])?|{fraction})(?:{exponent})?"


DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}
"""A number without its sign, by its decimal mark."""

_MONEY = f"(?:(?:{_SIGN_OF_MONEY}){SPACE}?|(?:{_WORD_FOR_MONEY}){SPACE})"
_OPENING = rf"(?:{_SIGN}{SPACE}?|\()"
_BEFORE = f"{_MONEY}{_OPENING}|{_OPENING}?{_MONEY}?"
_LETTERS = rf"(?:[^\W\d²³¹]|{_SYMBOL}|[/°²³.·⁻¹]|/100)*(?:\^?[23])?"
_WORD = rf"(?:[%‰°/]|{_SYMBOL}|[^\W\d_]){_LETTERS}"
# Later words are in lower case, which tells 12 sq ft from 12 Oak St.
_UNIT = (
    rf"(?:(?i:sq|square|cu|cubic|deg|degrees|us|mm|million)\.?{SPACE})?{_WORD}"
    rf"(?:{SPACE}(?:[^\W\dA-Z_]|/|{CURRENCY}){_LETTERS}){{0,2}}"
)
NUMBER = {
    mark: rf"^(?P<before>{_BEFORE})(?P<digits>{digits})(?P<after>(?:/?{MINUS}|{SPACE}?{_UNIT})?\)?)$"
    for mark, digits in DIGITS.items()
}
"""A whole cell such as -1.5, ($1,200) or 12 sq ft, by its decimal mark."""

PLURAL = r"([a-z]{3})s$"
ORDINAL = r"^\d+(?:st|nd|rd|th)\b"
NEARLY_A_NUMBER = "|".join(
    [
        rf"^{_SIGN}?\d[\d.,]* [a-zµμ]",  # 12 per 100k
        r"^\D*\d+(?:[,.' ]\d{3})*[.,]\d+\D*$",  # R 12.50, tensor(1.5)
        r"""^(?:[~≈<>≤≥=±'"\[]+|(?i:about|approx|ca)\.?)? ?-?\d[\d_]*[*†+'"\]]*$""",  # <5, 12*
        rf"""^{_SIGN}?\d[\d.,]* ?(?:±|\+/-|\(|[×x*] ?10|\d/|'|ft) ?{_SIGN}?[\d²³⁻⁴-⁹¹]""",  # 5 ± 2, 5'11"
    ]
)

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


class BadCell(Exception):
    """A cell that cannot be used. Whoever catches this knows the name of the column."""

    def __init__(self, row: int, problem: str, fix: str) -> None:
        super().__init__(problem)
        self.row, self.fix = row, fix


def is_gap(cell: str) -> bool:
    return cell.lower() in GAP_MARKS + GAP_WORDS


def is_number(cell: str) -> bool:
    return any(pattern.match(cell) for pattern in _with_mark().values())


def is_bare_number(cell: str) -> bool:
    return cell[-1:].isdigit() and is_number(cell)


def decimal_mark(cells: Iterable[str], separator: str | None = None) -> str | None:
    """The decimal mark that a sample of cells shows, or else the one that goes with the separator."""
    shown, has_commas = set(), False
    for cell in cells:
        marks = [mark for mark, pattern in _with_mark().items() if pattern.match(cell)]
        if len(marks) == 1:
            shown.add(marks[0])
        has_commas |= bool(marks) and "," in cell
    if shown:
        return shown.pop() if len(shown) == 1 else None
    return None if separator == ";" or (has_commas and separator != ",") else "."


@cache
def _with_mark() -> dict[str, re.Pattern[str]]:
    """Compiled on first use, which spares the start of every command that reads no text."""
    return {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}
