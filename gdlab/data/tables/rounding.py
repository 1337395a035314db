"""Digests that are blind to the last digits, which another processor would compute otherwise."""

import numpy as np

from gdlab.core.types import Floats
from gdlab.data.tables.table import Table
from gdlab.digests import value_digest


def rounded_digest(array: Floats) -> str:
    generator, columns = np.random.default_rng(0), array.reshape(len(array), -1)
    norms = np.sqrt(np.einsum("ij,ij->j", columns, columns)) + 1e-300
    if not np.isfinite(norms).all():
        gaps = ~np.isfinite(columns)
        return rounded_digest(np.hstack([np.arcsinh(np.where(gaps, 0, columns)), gaps]))
    weighted = generator.standard_normal(len(array)) @ columns / norms + np.log(norms)
    return value_digest([array.shape, f"{weighted @ generator.standard_normal(len(norms)):.6f}"])


def table_digest(table: Table) -> str:
    parts, leading = [], 0
    if table.matrix is not None:
        parts, leading = [rounded_digest(table.matrix)], table.matrix.shape[1]
    for cells in table.cells[leading:]:
        if isinstance(cells, np.ndarray) or cells.dtype.is_float():
            parts.append(rounded_digest(np.asarray(cells)))
        else:
            parts.append(value_digest(cells.to_list()))
    return value_digest([table.headings, parts])
