"""Refuse data that is too large, before it is read or built."""

from gdlab.errors import InputError

MOST_COLUMNS = 10_000
MOST_SPARSE_COLUMNS = 10_000_000
_ALWAYS_FITS = 2**28


def fits_dense(rows: int, columns: int) -> bool:
    size = 8 * rows * columns
    return columns <= MOST_COLUMNS and (size <= _ALWAYS_FITS or size <= _free_memory())


def validate_size(rows: int, columns: int, cause: str) -> None:
    size = 8 * rows * columns
    matrix = f"The design matrix would be {rows:,} rows × {columns:,} columns ({size / 1e9:,.2f} GB)"
    if columns > MOST_COLUMNS:
        raise InputError(f"{matrix}, and the limit is {MOST_COLUMNS:,} columns. {cause}")
    validate_memory(size, matrix, cause)


def validate_sparse_size(rows: int, columns: int, nonzeros: int, cause: str) -> None:
    matrix = f"The sparse matrix would be {rows:,} rows × {columns:,} columns"
    if columns > MOST_SPARSE_COLUMNS:
        raise InputError(f"{matrix}, and the limit is {MOST_SPARSE_COLUMNS:,} columns. {cause}")
    # A non-zero's value and index are held twice while the matrix is built. A row has a target and a place.
    size = 24 * nonzeros + 32 * rows
    validate_memory(size, f"{matrix} with {nonzeros:,} non-zeros ({size / 1e9:,.2f} GB)", cause)


def validate_memory(size: int, need: str, cause: str) -> None:
    if size > _ALWAYS_FITS and size > (free := _free_memory()):
        raise InputError(f"{need}, and {free / 1e9:,.1f} GB of memory is free. {cause}")


def _free_memory() -> int:
    import psutil

    return psutil.virtual_memory().available
