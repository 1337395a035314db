"""Digests that are blind to the last digits, which another processor would compute otherwise."""

import numpy as np

from gdlab.data.limits import MOST_COLUMNS
from gdlab.data.tables.sparse import Matrix
from gdlab.data.tables.table import Table
from gdlab.digests import value_digest


def rounded_digest(array: Matrix) -> str:
    """The same for a sparse matrix as for its dense form."""
    generator, columns = np.random.default_rng(0), array.reshape(array.shape[0], -1)
    if isinstance(columns, np.ndarray):
        squares = np.einsum("ij,ij->j", columns, columns)
    else:
        squares = columns.multiply(columns).sum(axis=0)
    if not np.isfinite(norms := np.sqrt(squares) + 1e-300).all():
        if not isinstance(columns, np.ndarray):
            return value_digest([rounded_digest(part) for part in (columns.data, 1.0 * columns.indices)])
        gaps = ~np.isfinite(columns)
        return rounded_digest(np.hstack([np.arcsinh(np.where(gaps, 0, columns)), gaps]))
    weighted = generator.standard_normal(array.shape[0]) @ columns / norms + np.log(norms)
    return value_digest([array.shape, f"{weighted @ generator.standard_normal(len(norms)):.6f}"])


def table_digest(table: Table) -> str:
    parts, leading, headings = [], 0, table.headings
    if sparse := table.sparse:
        parts = [rounded_digest(sparse.matrix)]
        headings = (sparse.headings if len(sparse.names) <= MOST_COLUMNS else ()) + headings
    if table.matrix is not None:
        parts, leading = [rounded_digest(table.matrix)], table.matrix.shape[1]
    for cells in table.cells[leading:]:
        if isinstance(cells, np.ndarray) or cells.dtype.is_float():
            parts.append(rounded_digest(np.asarray(cells)))
        else:
            parts.append(value_digest(cells.to_list()))
    return value_digest([headings, parts])
