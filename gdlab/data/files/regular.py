"""The quick way to read delimited text, for a file that Polars reads just as the `csv` module would."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from gdlab.data.files.body import as_frame
from gdlab.data.files.contents import Contents, opened
from gdlab.data.files.layout import Layout
from gdlab.data.files.lines import COMMENT_MARK, holds_rows


def read_regular(
    contents: Contents, skipped: int, layout: Layout, decimal: str | None, has_comments: bool
) -> pl.DataFrame | None:
    """The rows below the first `skipped` lines of UTF-8; None if any needs a closer look."""
    separator = layout.separator or ","
    as_text = {str(position): pl.String() for position in range(len(layout.headings))}
    sample = [row for row in layout.sample if len(row) == len(as_text)] or [[""] * len(as_text)]
    as_floats = {
        column.name: pl.Float64()
        for column in as_frame(sample, layout)
        if decimal == "."
        and column.count()
        and column.cast(pl.Float64, strict=False).count() == column.count()
    }
    for schema in [as_text | as_floats] * bool(as_floats) + [as_text]:
        with suppress(pl.exceptions.PolarsError, UserWarning), warnings.catch_warnings():
            warnings.simplefilter("error", UserWarning)
            frame = pl.read_csv(
                contents, has_header=False, separator=separator, skip_lines=skipped, schema=schema, glob=False
            )
            count = partial(_count, contents, skipped)
            is_regular = (
                not (has_comments and _holds_comments(frame.to_series(0)))
                and _is_split_right(frame, separator)
                and not _has_stray_quotes(frame, separator, count)
                and not _has_short_rows(frame, separator, layout.used_width, count)
            )
            return frame if is_regular else None
    return None


def _count(contents: Contents, skipped: int, character: str) -> int:
    with opened(contents) as stream:
        list(islice(stream, skipped))
        blocks = (np.frombuffer(block, np.uint8) for block in iter(lambda: stream.read(2**18), b""))
        return sum(int(np.count_nonzero(block == ord(character))) for block in blocks)


def _holds_comments(first: pl.Series) -> bool:
    return first.dtype == pl.String and first.str.contains(COMMENT_MARK).any()


def _is_split_right(frame: pl.DataFrame, separator: str) -> bool:
    """Polars takes each of several spaces for a separator."""
    return separator != " " or len({column.null_count() for column in frame}) == 1


def _has_stray_quotes(frame: pl.DataFrame, separator: str, count: Callable[[str], int]) -> bool:
    """Polars keeps quotes that follow a space, and lets two quotes swallow the rows between them."""
    texts = frame.select(pl.col(pl.String))
    if not texts.width or not count('"'):
        return False
    if any(column.str.starts_with(" ").any() and column.str.contains('^ +"').any() for column in texts):
        return True
    is_long = pl.any_horizontal(pl.col(pl.String).str.contains("\n", literal=True))
    as_text = pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator=separator)
    rows = frame.filter(is_long).select(as_text).to_series()
    return any(holds_rows(text, separator, frame.width) for text in rows)


def _has_short_rows(frame: pl.DataFrame, separator: str, width: int, count: Callable[[str], int]) -> bool:
    """Polars pads a short row, so where the last cell is ever empty, count the separators."""
    if frame.width == 1 or not frame.to_series(width - 1).has_nulls():
        return False
    quoted = frame.select(pl.col(pl.String).str.count_matches(separator, literal=True).sum())
    others = pl.exclude("0") if frame.dtypes[0] == pl.String else pl.all()
    remarks = frame.select(pl.all_horizontal(others.is_null()).sum()).item()
    whole_rows = (count(separator) - sum(column.item() for column in quoted)) / (frame.width - 1)
    return whole_rows not in (frame.height, frame.height - remarks)
