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


def interpret(cells: pl.Series, na_values: tuple[str, ...], decimal: str | None, categorical: bool) -> Column:
    if cells.dtype == pl.Float64:
        return Numbers(cells)
    if (numbers := _plain_numbers(cells, decimal)) is not None:
        return numbers
    text = stripped(cells)
    text = text.set(text.str.to_lowercase().is_in(notation.USUAL_GAPS) | text.is_in(list(na_values)), None)
    if (numbers := _plain_numbers(text, decimal)) is not None:
        return numbers
    if categorical:
        return _labels(text)
    if _mostly(text.str.contains(notation.DATE)):
        return Dates()
    fits = {mark: text.str.contains(pattern) for mark, pattern in notation.NUMBER.items()}
    numeric = fits["."] | fits[","]
    # Counting distinct values too catches numbers among which one word, such as 'unknown', abounds.
    if _mostly(numeric) or 2 * text.filter(numeric).n_unique() > text.drop_nulls().n_unique():
        return _written_numbers(text, fits, decimal)
    return _labels(text)


def stripped(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars(_PADDING)


def _mostly(fits: pl.Series) -> bool:
    return 2 * fits.sum() >= fits.count()


def _plain_numbers(text: pl.Series, decimal: str | None) -> Numbers | None:
    """The quick way, for a column in which no cell is more than digits and one decimal mark."""
    if decimal != "." and text.str.contains(".", literal=True).any():
        return None
    has_commas = decimal == "," and text.str.contains(",", literal=True).any()
    values = (text.str.replace(",", ".", literal=True) if has_commas else text).cast(pl.Float64, strict=False)
    if values.null_count() > text.null_count():
        return None
    return Numbers(values, form="with decimal commas" if has_commas else "")


def _written_numbers(text: pl.Series, fits: dict[str, pl.Series], decimal: str | None) -> Numbers:
    """Numbers with thousands separators, a currency or a unit."""
    points, commas = fits["."].sum(), fits[","].sum()
    mark = (decimal or ".") if points == commas else "." if points > commas else ","
    _refuse(text, ~fits[mark], f"is not a number like the rest of the column. {_STRAY_FIX}")
    digits = text.str.extract(f"({notation.DIGITS[mark]})")
    if points == commas and decimal is None:
        fix = "Set dataset.decimal=point or dataset.decimal=comma."
        _refuse(
            text, digits.str.contains("[.,]"), f"could have a decimal mark or a thousands separator. {fix}"
        )
    brackets = text.str.contains("(", literal=True)
    _refuse(text, brackets != text.str.ends_with(")"), f"is not a number. {_STRAY_FIX}")

    unit = _unit(text, mark)
    grouping = f"[^0-9eE+{mark}-]"
    values = digits.str.replace_all(grouping, "").str.replace(",", ".", literal=True).cast(pl.Float64)
    negative = text.str.contains("^[^0-9]*[−(-]")
    forms = {
        "with decimal commas": mark == "," and digits.str.contains(",").any(),
        "with thousands separators": digits.str.contains(grouping).any(),
        "with brackets as minus signs": brackets.any(),
        f"as numbers without their {quoted(unit)}": unit,
    }
    form = " and ".join(phrase for phrase, applies in forms.items() if applies)
    return Numbers((-values).zip_with(negative, values), unit=unit, form=form)


def _unit(text: pl.Series, mark: str) -> str:
    """The one unit of the column. A currency may be left off some cells; k or % changes their meaning."""
    units = text.str.replace(notation.DIGITS[mark], "").str.replace_all(r"[\s+−()-]", "")
    if not (written := units.filter(units != "")).len():
        return ""
    unit: str = written.mode().sort()[0]
    if written.str.contains(f"^{notation.CURRENCY}$").all():
        units = units.replace("", unit)
    usual = units.drop_nulls().mode().sort()[0]
    _refuse(text, units != usual, f"is not in the same unit as the rest of the column. {_STRAY_FIX}")
    return unit


def _refuse(text: pl.Series, wrong: pl.Series, problem: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise BadCell(row, f"{quoted(text[row])} {problem}")


def _labels(text: pl.Series) -> Labels:
    text = text.str.normalize("NFC")
    levels = text.drop_nulls().unique().sort().to_list() + [MISSING] * text.has_nulls()
    codes = text.fill_null(MISSING).cast(pl.Enum(levels)).to_physical().cast(pl.Int64)
    return Labels(codes.to_numpy(), tuple(levels))
