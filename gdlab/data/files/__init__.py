"""Read a file of any supported format as a table."""

import codecs
import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from gdlab.data.config import File
from gdlab.data.files.contents import Contents, opened, unpack
from gdlab.data.files.libsvm import read_libsvm
from gdlab.data.files.text import read_text
from gdlab.data.files.typed import read_arff, read_numpy, read_parquet
from gdlab.data.files.workbook import read_workbook
from gdlab.data.tables.names import listed
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_Reader = Callable[[Contents, File], Table]
_READERS: dict[str, _Reader] = {
    "xlsx": read_workbook,
    "parquet": read_parquet,
    "npy": read_numpy,
    "npz": read_numpy,
    "libsvm": read_libsvm,
    "arff": read_arff,
}
_TEXT = ("csv", "tsv", "whitespace")
_OPTIONS = {
    "sheet": (("xlsx",), "workbooks"),
    "encoding": ((*_TEXT, "arff"), "text tables"),
    **dict.fromkeys(["separator", "comments"], (_TEXT, "text tables")),
    **dict.fromkeys(["header", "footer", "totals"], ((*_TEXT, "xlsx"), "text tables and workbooks")),
}
"""The formats that heed each option."""
# zipfile raises RuntimeError for a password or an unknown compression.
_DAMAGE = (OSError, EOFError, RuntimeError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read(file: File) -> Table:
    path = Path(file.path).expanduser()
    try:
        if not path.is_file():
            where = "" if path.is_absolute() else f" in {Path.cwd()}"
            raise InputError(f"There is no file '{file.path}'{where}.")
        contents, kind = unpack(path.resolve(), path.name, file)
        for option, (kinds, description) in _OPTIONS.items():
            if getattr(file, option) != getattr(File, option) and kind not in kinds:
                raise InputError(f"dataset.{option} is for {description}, and '{file.path}' is not one.")
        table = _decoded(_READERS.get(kind, read_text), contents, file)
    except UnicodeError as error:
        raise InputError(
            f"'{file.path}' is not {file.encoding} text. Set dataset.encoding: cp1252 for most Windows "
            "files, utf-16 for Excel's Unicode text. If it is not text at all, set dataset.format."
        ) from error
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read '{file.path}': {getattr(error, 'strerror', None) or error}."
        ) from error
    notes = table.notes
    if renamed := [
        name for name, old in zip(table.names, table.headings, strict=True) if old and name != old
    ]:
        notes += (f"Gave columns whose name repeats the names {listed(renamed)}.",)
    return replace(table, source=f"{path.name}: {table.source}", notes=notes)


def _decoded(reader: _Reader, contents: Contents, file: File) -> Table:
    """Valid UTF-8 is not put to the guesser, which takes some of it for cp1252."""
    try:
        return reader(contents, file)
    except UnicodeError:
        from charset_normalizer import from_bytes

        with opened(contents) as stream:
            guess = from_bytes(stream.read(), cp_isolation=["utf_16", "cp1252"]).best()
        if guess is None or not file.is_utf8:
            raise
    name = codecs.lookup(guess.encoding).name
    table = reader(contents, replace(file, encoding=name))
    return replace(table, notes=(f"Read the text as {name}; dataset.encoding sets it.", *table.notes))
