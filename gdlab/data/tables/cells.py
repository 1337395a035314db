"""Decide whether a column of text holds numbers, dates or labels, and read it as that."""

import polars as pl

from gdlab.data.tables import notation
from gdlab.data.tables.columns import MISSING, Column, Dates, Labels, Numbers
from gdlab.data.tables.names import quoted
from gdlab.data.tables.notation import BadCell

_PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
_STRAY_FIX = (
    "Correct it or add it to dataset.na_values; or name the column in dataset.categorical or dataset.exclude."
)
_MOST_NUMBERED_LEVELS = 12
_MOST_UNITS = 6
_SAMPLE_CELLS = 50_000


def interpret(cells: pl.Series, na_values: tuple[str, ...], decimal: str | None, categorical: bool) -> Column:
    if cells.dtype == pl.Float64:
        return Numbers(cells)
    if (numbers := _plain_numbers(cells, decimal)) is not None:
        return numbers
    labels = stripped(cells)
    lower = labels.str.to_lowercase()
    labels = labels.set(lower.is_in(notation.GAP_MARKS) | labels.is_in(list(na_values)), None)
    text = labels if categorical else labels.set(lower.is_in(notation.GAP_WORDS), None)
    if (numbers := _plain_numbers(text, decimal)) is not None:
        return numbers
    if categorical:
        return _labels(labels)
    sample = text.drop_nulls().sample(min(text.count(), _SAMPLE_CELLS), seed=0)
    values = sample.rename("text").value_counts()
    if _mostly(values, pl.col("text").str.contains(notation.DATE)):
        return Dates()
    if _are_measurements(values, has_none=(lower == "none").any()):
        return _written_numbers(text, decimal)
    if _mostly(values, pl.col("text").str.contains(r"^\W*\d")):
        return _labels(labels, f"as text, not as numbers ({quoted(text.drop_nulls()[0])})")
    return _labels(labels)


def stripped(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_PADDING)


def _mostly(values: pl.DataFrame, condition: pl.Expr) -> bool:
    """`values` has each distinct text and its count."""
    return 2 * values.filter(condition)["count"].sum() >= values["count"].sum()


def _are_measurements(values: pl.DataFrame, has_none: bool) -> bool:
    """Whether the cells are meant as numbers, even if some cannot be read. Labels may hold digits too."""
    text = pl.col("text")
    is_number = text.str.contains(notation.NUMBER["."]) | text.str.contains(notation.NUMBER[","])
    found = (
        values.with_columns(is_number=is_number)
        .filter(pl.col("is_number") | text.str.contains(notation.NEARLY_A_NUMBER))
        .filter(~text.str.contains(notation.ORDINAL))
        .with_columns(form=text.str.replace_all(r"[eEdD]\W?\d|[\W\d]", ""))
    )
    cells, distinct = int(values["count"].sum()), len(values)
    # Counting distinct values too catches numbers among which one word, such as 'unknown', abounds.
    bare = found.filter("is_number", (pl.col("form") == "") | text.str.contains(f"^\\W?{notation.CURRENCY}"))
    if 2 * bare["count"].sum() >= cells or 2 * len(bare) > distinct:
        return True
    if 2 * found["count"].sum() < cells and 2 * len(found) <= distinct:
        return False
    forms = found.group_by(pl.col("form").str.replace(notation.PLURAL, "$1")).agg(pl.len(), pl.sum("count"))
    _, numbers, count = forms.sort("len", "count").row(-1)
    if count == cells and found["is_number"].all():
        # In None, 1Car and 2Car, the first is no missing number.
        return not (has_none and distinct <= min(_MOST_NUMBERED_LEVELS, cells / 2))
    # Levels such as 1Story, 2Story and 1.5Fin are few and repeat. Measurements vary, and their units do not.
    varies = numbers > _MOST_NUMBERED_LEVELS or (numbers > 1 and distinct >= 0.8 * cells)
    is_nearly_all = numbers > 2 and count >= 0.9 * cells and found["is_number"].all()
    is_code = found["text"].str.contains(r"^\d+[A-JLN-Z]$").sum() * 2 > len(found) and len(forms) > 1
    few_units = len(forms) <= _MOST_UNITS and len(found) >= 1.5 * len(forms)
    return bool(is_nearly_all or (varies and few_units and not is_code))


def _plain_numbers(text: pl.Series, decimal: str | None) -> Numbers | None:
    """The quick way, for a column in which no cell is more than digits and one decimal mark."""
    if len(text) > _SAMPLE_CELLS and _plain_numbers(text.head(_SAMPLE_CELLS), decimal) is None:
        return None
    if decimal != "." and text.str.contains(".", literal=True).any():
        return None
    has_commas = decimal == "," and text.str.contains(",", literal=True).any()
    values = (text.str.replace(",", ".", literal=True) if has_commas else text).cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        return None
    return Numbers(values, form="with decimal commas" if has_commas else "")


def _written_numbers(text: pl.Series, decimal: str | None) -> Numbers:
    """Numbers with thousands separators, a currency or a unit."""
    fits = {mark: text.str.contains(pattern) for mark, pattern in notation.NUMBER.items()}
    points, commas = fits["."].sum(), fits[","].sum()
    mark = (decimal or ".") if points == commas else "." if points > commas else ","
    like = "like the rest of the column" if points or commas else "in a notation that gdlab reads"
    _refuse(text, ~fits[mark], f"is not a number {like}.")
    before, digits, after = text.str.extract_groups(notation.NUMBER[mark]).struct.unnest()
    if points == commas and decimal is None:
        fix = "Set dataset.decimal=point or dataset.decimal=comma."
        _refuse(text, digits.str.contains("[.,]"), "could have a decimal mark or a thousands separator.", fix)
    brackets = before.str.contains("(", literal=True)
    _refuse(text, brackets != after.str.ends_with(")"), "is not a number.")

    unit = _unit(text, (before + after).str.replace_all(rf"[\s+()]|{notation.MINUS}", ""))
    digits = digits.str.replace(r"[dD]| ?[×x*] ?10\^", "e").str.replace(notation.MINUS, "-")
    grouping = f"[^0-9eE+{mark}-]"
    values = digits.str.replace_all(grouping, "").str.replace(",", ".", literal=True).cast(pl.Float64)
    trailing = text.str.contains(rf"\d{notation.MINUS}$")  # Not 12,- for a price without cents
    forms = {
        "with decimal commas": mark == "," and digits.str.contains(",").any(),
        "with thousands separators": digits.str.contains(grouping).any(),
        "with brackets as minus signs": brackets.any(),
        "with minus signs at the end": trailing.any(),
        f"as numbers without their {quoted(unit)}": unit,
    }
    form = " and ".join(phrase for phrase, applies in forms.items() if applies)
    negative = brackets | trailing | before.str.contains(notation.MINUS)
    return Numbers((-values).zip_with(negative, values), unit=unit, form=form)


def _unit(text: pl.Series, units: pl.Series) -> str:
    """The one unit of the column. A currency may be left off some cells; k or % changes their meaning."""
    if not (written := units.filter(units != "")).len():
        return ""
    unit: str = written.mode().sort()[0]
    if written.str.contains(f"^{notation.CURRENCY}$").all():
        units = units.replace("", unit)
    units = units.str.replace(notation.PLURAL, "$1")
    usual = units.drop_nulls().mode().sort()[0]
    _refuse(text, units != usual, "is not in the same unit as the rest of the column.")
    return unit


def _refuse(text: pl.Series, wrong: pl.Series, problem: str, fix: str = _STRAY_FIX) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise BadCell(row, f"{quoted(text[row])} {problem}", fix)


def _labels(text: pl.Series, form: str = "") -> Labels:
    text = text.str.normalize("NFC")
    levels = text.drop_nulls().unique().sort().to_list() + [MISSING] * text.has_nulls()
    codes = text.fill_null(MISSING).cast(pl.Enum(levels)).to_physical().cast(pl.Int64)
    return Labels(codes.to_numpy(), tuple(levels), form)
