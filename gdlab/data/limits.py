"""Refuse data that is too large, before it is read or built."""

from gdlab.errors import InputError

MOST_COLUMNS = 10_000
_ALWAYS_FITS = 2**28


def validate_size(rows: int, columns: int, cause: str) -> None:
    size = 8 * rows * columns
    matrix = f"The design matrix would be {rows:,} rows × {columns:,} columns ({size / 1e9:,.2f} GB)"
    if columns > MOST_COLUMNS:
        raise InputError(f"{matrix}, and the limit is {MOST_COLUMNS:,} columns. {cause}")
    validate_memory(size, matrix, cause)


def validate_memory(size: int, need: str, cause: str) -> None:
    if size > _ALWAYS_FITS and size > (free := _free_memory()):
        raise InputError(f"{need}, and {free / 1e9:,.1f} GB of memory is free. {cause}")


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available
