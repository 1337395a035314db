"""LIBSVM's text: on each line the target, then INDEX:VALUE for each column that is not zero."""

import io

import numpy as np
import polars as pl

from gdlab.data.config import File
from gdlab.data.files.contents import Contents, opened, reading
from gdlab.data.limits import validate_sparse_size
from gdlab.data.tables.names import quoted
from gdlab.data.tables.sparse import Numbered, SparseColumns
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_BLOCK_CHARACTERS = 2**22


def read_libsvm(contents: Contents, file: File) -> Table:
    from scipy.sparse import csr_array

    targets, lengths, indices, values = [], [], [], []
    line, rows, last, nonzeros = 1, 0, 0, 0
    with reading(file, "LIBSVM"), io.TextIOWrapper(opened(contents), "utf-8-sig", "replace") as stream:
        while lines := stream.readlines(_BLOCK_CHARACTERS):
            words = _words(lines, line)
            starts, pairs = words["is_target"].arg_true().to_numpy(), words.filter(~pl.col("is_target"))
            line, rows, nonzeros = line + len(lines), rows + len(starts), nonzeros + len(pairs)
            last = max(last, int(pairs["index"].to_numpy().max(initial=0)))
            validate_sparse_size(rows, last, nonzeros, f"'{file.path}' is too large.")
            targets.append(words["value"].to_numpy()[starts])
            lengths.append(np.diff(starts, append=len(words)) - 1)
            indices.append(pairs["index"].to_numpy().astype(np.int32))
            values.append(pairs["value"].to_numpy())
    if not rows:
        raise InputError(f"'{file.path}' is empty.")
    # A column is named after its index in the file, so files that count from 0 and from 1 never shift.
    names = Numbered("c", int(all(map(np.all, indices))), last)
    starts = np.concatenate([[0], *lengths]).cumsum(dtype=np.int32 if nonzeros < 2**31 else np.int64)
    X = csr_array((np.concatenate(values), np.concatenate(indices) - names.first, starts), (rows, len(names)))
    X.eliminate_zeros()
    columns = SparseColumns(X, names, is_libsvm=True)
    return Table(("y",), (np.concatenate(targets),), range(1, rows + 1), "LIBSVM", sparse=columns)


def _words(lines: list[str], first_line: int) -> pl.DataFrame:
    """A row for each target and each pair."""
    word, line, index, is_target = map(pl.col, ("word", "line", "index", "is_target"))
    before, after = (word.str.splitn(":", 2).struct[part] for part in (0, 1))
    words = (
        pl.LazyFrame({"word": lines})
        .with_row_index("line", first_line)
        .with_columns(word.str.replace_all(r"#.*|\sqid:\S*|[^\S ]", " ").str.split(" "))
        .explode("word")
        .filter(word != "")
        .with_columns(is_target=line.ne_missing(line.shift()))
        .with_columns(
            index=pl.when(is_target).then(-1).otherwise(before.cast(pl.Int64, strict=False)),
            value=pl.when(is_target).then(word).otherwise(after).cast(pl.Float64, strict=False),
        )
        .collect()
    )
    for wrong, problem in (
        (is_target & pl.col("value").is_null(), "is not a target, which is one number"),
        (pl.any_horizontal(pl.col("index", "value").is_null()), "is not INDEX:VALUE"),
        (~is_target & (index <= index.shift()), "is out of order, since a line's indices must rise"),
    ):
        for found in words.filter(wrong).head(1).iter_rows(named=True):
            raise ValueError(f"in line {found['line']}, {quoted(found['word'])} {problem}")
    return words
