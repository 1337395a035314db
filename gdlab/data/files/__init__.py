"""Read a file of any supported format as a table."""

from dataclasses import replace
from pathlib import Path

from gdlab.data.config import FORMATS, File
from gdlab.data.files.binary import read_libsvm, read_numpy, read_parquet, read_workbook
from gdlab.data.files.text import COMPRESSIONS, read_text
from gdlab.data.tables.names import listed
from gdlab.data.tables.table import Table
from gdlab.errors import InputError

_BY_ENDING = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "xlsx"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm"),
    ".npy": "npy",
    ".npz": "npz",
}
_UNSUPPORTED = (
    ".json",
    ".jsonl",
    ".xml",
    ".html",
    ".pkl",
    ".pickle",
    ".zip",
    ".mat",
    ".h5",
    ".feather",
    ".pdf",
)
_READERS = {
    "xlsx": read_workbook,
    "parquet": read_parquet,
    "npy": read_numpy,
    "npz": read_numpy,
    "libsvm": read_libsvm,
}
_TEXT = ("csv", "tsv", "whitespace")
_OPTIONS = {
    "sheet": (("xlsx",), "workbooks"),
    **dict.fromkeys(["separator", "encoding"], (_TEXT, "text tables")),
    **dict.fromkeys(["header", "footer"], ((*_TEXT, "xlsx"), "text tables and workbooks")),
}
"""The formats that heed each option."""


def read(file: File) -> Table:
    path = Path(file.path).expanduser()
    try:
        if not path.is_file():
            where = "" if path.is_absolute() else f" in {Path.cwd()}"
            raise InputError(f"There is no file '{file.path}'{where}.")
        kind = file.format or _format(path)
        for option, (kinds, description) in _OPTIONS.items():
            if getattr(file, option) != getattr(File, option) and kind not in kinds:
                raise InputError(f"dataset.{option} is for {description}, and '{file.path}' is not one.")
        table = _READERS.get(kind, read_text)(path, file)
    except OSError as error:
        raise InputError(f"Cannot read '{file.path}': {error.strerror or error}.") from error
    notes = table.notes
    if renamed := [
        name for name, old in zip(table.names, table.headings, strict=True) if old and name != old
    ]:
        notes += (f"Gave columns whose name repeats the names {listed(renamed)}.",)
    return replace(table, source=f"{path.name}: {table.source}", notes=notes)


def _format(path: Path) -> str:
    ending = (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
    if ending in _UNSUPPORTED:
        raise InputError(
            f"gdlab does not read {ending} files. Save the table as one of {', '.join(FORMATS)}; "
            "if it is one already, set dataset.format."
        )
    return _BY_ENDING.get(ending, "csv")
