"""Refuse a design matrix that is too large, before any of it is built."""

from gdlab.errors import InputError

MOST_COLUMNS = 10_000
_ALWAYS_FITS = 2**28


def validate_size(rows: int, columns: int, cause: str) -> None:
    size = 8 * rows * columns
    if columns > MOST_COLUMNS:
        limit = f"the limit is {MOST_COLUMNS:,} columns"
    elif size > _ALWAYS_FITS and size > (free := _free_memory()):
        limit = f"{free / 1e9:,.1f} GB of memory is free"
    else:
        return
    raise InputError(
        f"The design matrix would be {rows:,} rows × {columns:,} columns ({size / 1e9:,.2f} GB), "
        f"and {limit}. {cause}"
    )


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available
