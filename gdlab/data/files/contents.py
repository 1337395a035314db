"""A file's bytes, unpacked, and the format that they show."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from gdlab.data.config import FORMATS, File
from gdlab.data.limits import validate_memory
from gdlab.data.tables.names import listed
from gdlab.errors import InputError

Contents: TypeAlias = Path | bytes

_HEAD_BYTES = 2**18
_BLOCK_BYTES = 2**26
_COMPRESSIONS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_BESIDE_A_TABLE = re.compile(
    r"(?i)__MACOSX/.*|(?:.*/)?(?:|\..*|(?:read.?me|licen[cs]e).*|.*\.(?:md|pdf|names))"
)
_CELL_END = re.compile(rb" *[,;\t|\r\n]+ *| +")

_BY_START = {
    rb"\xd0\xcf\x11\xe0": "xlsx",
    rb"PAR1.?\x15": "parquet",
    rb"\x93NUMPY": "npy",
    rb"(?i)(?:\xef\xbb\xbf)?(?:%.*\n|\s)*+@relation\s": "arff",
}
_BY_ENDING = {".arff": "arff", **dict.fromkeys([".libsvm", ".svm", ".svmlight"], "libsvm")}
_NOT_READ = re.compile(r"\.(?:jsonl?|xml|html?|pkl|pickle|mat|h5|feather|pdf|tar|tgz|docx)")
_NOT_READ_BY_START = {
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:\?xml|!doctype|html|table|meta)": "HTML or XML",
    rb"MATLAB \d\.\d MAT-file": ".mat",
    rb"<stata_dta>": ".dta",
}
_BINARY = re.compile(rb"(?!\xff\xfe|\xfe\xff)(?s:.{0,500}?)[\x01-\x08]")
_TEXT_ENDINGS = ("", ".csv", ".tsv", ".txt", ".dat")
_LIBSVM_LINE = re.compile(rb"[+-]?[\d.eE+-]+(?:\s+qid:\d+)?(?:\s+\d+:[\d.eE+-]+)+")
_NOT_A_TIME = re.compile(rb":(?![0-5]\d\s)")


def opened(contents: Contents) -> IO[bytes]:
    return io.BytesIO(contents) if isinstance(contents, bytes) else contents.open("rb")


def opened_as_text(contents: Contents, file: File) -> IO[str]:
    return io.TextIOWrapper(opened(contents), "utf-8-sig" if file.is_utf8 else file.encoding)


@contextmanager
def reading(file: File, kind: str) -> Iterator[None]:
    """Each library has its own exceptions for a damaged file."""
    try:
        yield
    except (InputError, UnicodeError):
        raise
    except (Exception, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".")
        raise InputError(
            f"Cannot read '{file.path}' as {kind}: {cause}. If it has another format, set dataset.format."
        ) from error


def unpack(path: Path, name: str, file: File) -> tuple[Contents, str]:
    """The contents and their format. What a file holds counts for more than its ending."""
    contents: Contents = path
    _validate_size(_head(path), path.stat().st_size, file)
    if _head(contents).startswith(_ZIP):
        with opened(contents) as packed, zipfile.ZipFile(packed) as archive:
            members = [each for each in archive.infolist() if not _BESIDE_A_TABLE.fullmatch(each.filename)]
            _validate_size(b"", sum(member.file_size for member in members), file)
            if len(members) == 1 and not name.lower().endswith(".npz"):
                with archive.open(members[0]) as stream:
                    contents, name = _read_all(stream, packed, path, file), members[0].filename
    for start, open_packed in _COMPRESSIONS.items():
        if re.match(start, _head(contents)):
            with opened(contents) as packed, open_packed(packed) as stream:
                contents = _read_all(stream, packed, contents, file)
            name = re.sub(r"(?i)\.(?:gz|bz2|xz)$", "", name)
    return contents, file.format or _format(contents, Path(name).suffix.lower(), file)


def _head(contents: Contents) -> bytes:
    with opened(contents) as stream:
        return stream.read(_HEAD_BYTES)


def _read_all(stream: IO[bytes], packed: IO[bytes], source: Contents, file: File) -> bytes:
    """Stop as soon as the share that is unpacked shows that the whole will not fit."""
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    unpacked = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        unpacked.write(block)
        if len(block) == _BLOCK_BYTES:
            _validate_size(block[:_HEAD_BYTES], unpacked.tell() * size // packed.tell(), file)
    return unpacked.getvalue()


def _validate_size(sample: bytes, size: int, file: File) -> None:
    """The bytes are held while each cell becomes a float."""
    sample = sample[: 2**14]
    cells = len(_CELL_END.findall(sample)) * size // max(1, len(sample))
    holds = f"'{file.path}' holds about {size / 1e9:,.1f} GB"
    needs = size + 8 * cells
    validate_memory(
        needs, f"{holds}. Reading it takes {needs / 1e9:,.1f} GB", "It is too large: keep fewer rows."
    )


def _format(contents: Contents, ending: str, file: File) -> str:
    head = _head(contents)
    if head.startswith(_ZIP) and not _NOT_READ.fullmatch(ending):
        with opened(contents) as packed:
            names = zipfile.ZipFile(packed).namelist()
        if _WORKBOOK_PARTS.intersection(names):
            return "xlsx"
        if all(name.endswith(".npy") for name in names):
            return "npz"
        raise InputError(f"'{file.path}' holds {listed(names)}. Unpack it, and name the table to read.")
    for start, kind in _BY_START.items():
        if re.match(start, head):
            return kind
    foreign = next((name for start, name in _NOT_READ_BY_START.items() if re.match(start, head)), None)
    if foreign or _NOT_READ.fullmatch(ending) or (ending not in _TEXT_ENDINGS and _BINARY.match(head)):
        raise InputError(
            f"gdlab does not read {foreign or ending} files, such as '{file.path}'. Save the table as one of "
            f"{', '.join(FORMATS)}; if it is one already, set dataset.format."
        )
    return _BY_ENDING.get(ending) or ("libsvm" if _is_libsvm(head) and not file.separator else "csv")


def _is_libsvm(head: bytes) -> bool:
    lines = [line for whole in head.splitlines()[:200] if (line := whole.partition(b"#")[0].strip())]
    fitting = [line for line in lines if _LIBSVM_LINE.fullmatch(line)]
    return 2 * len(fitting) > len(lines) and any(_NOT_A_TIME.search(line + b" ") for line in fitting)
