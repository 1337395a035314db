"""From the header's row to one heading for each column."""

import re

from gdlab.data.config import File
from gdlab.data.files.lines import RawRow, is_comment, split, uncommented
from gdlab.data.tables.frames import heading
from gdlab.data.tables.names import quoted
from gdlab.data.tables.notation import is_number
from gdlab.errors import InputError

_LEAD_IN = re.compile(r"^\w+:\s+")
_MARK_IS_A_NAME = re.compile(r"[#%](?:[,;\t|]| +of )|% ?[^\W\d][^,;\t|]*[,;\t|]")
"""As in '#,name', '# of rooms' and '% fat,price'."""


def names_in(row: RawRow, text: str, width: int, separator: str | None) -> RawRow:
    """The names that a row would give, without a comment mark or a lead-in such as 'Columns:'."""
    if separator is None or not (is_comment(text) or (separator == " " and _LEAD_IN.match(text))):
        return row
    bare = uncommented(text)
    ways = [next(split([line], separator)) for line in (bare, _LEAD_IN.sub("", bare), text)]
    if _MARK_IS_A_NAME.match(text):
        ways.reverse()
    elif _LEAD_IN.match(bare):
        ways.pop(0)
    # Whoever typed the header may have used another separator.
    ways.append(re.split(r"[,;\s]+", _LEAD_IN.sub("", bare)))
    return [cell.strip(" ,") for cell in next((way for way in ways if len(way) == width), row)]


def could_name_rows(sample: list[RawRow]) -> bool:
    """Whether the first column is distinct labels or whole numbers, and each row ends in a cell."""
    firsts = [row[0] for row in sample]
    is_whole = 2 * sum(cell.isdecimal() or not is_number(cell) for cell in firsts) > len(firsts)
    return is_whole and len(set(firsts)) == len(firsts) and any(row[-1] for row in sample)


def headings_for(
    header: RawRow, text: str, sample: list[RawRow], width: int, separator: str | None, file: File
) -> tuple[list[str], bool]:
    """The headings, and whether the first column names the rows: R and pandas give that one no heading."""
    names = [heading(cell) for cell in header]
    if len(names) == width - 1 and could_name_rows(sample):
        is_plain = text[0] == '"' or sample[0][0] in ("0", "1") or not is_number(sample[0][0]) or file.header
        if not is_plain and separator == " " and not re.search(r"^[a-z]|\w[._]\w", text):
            raise InputError(
                f"{quoted(text)} in '{file.path}' could be a title, or the header of a table whose first "
                "column names the rows. Set dataset.header=false or dataset.header=true."
            )
        # Commas that are meant as decimal marks also make one cell too many.
        if is_plain or separator != "," or any("." in cell for row in sample for cell in row):
            return ["", *names], True
    if all(not any(row[len(names) :]) for row in sample):  # A separator ends each row.
        return names + [""] * (width - len(names)), False
    return names, False
