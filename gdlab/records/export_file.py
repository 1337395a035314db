"""The zip file of `gdlab export`. One that is read may be anyone's, so nothing in it is taken on trust."""

import shutil
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo, is_zipfile

import orjson

from gdlab.errors import InputError
from gdlab.records.record import validate_format

FORMAT = 1
MANIFEST = "gdlab-export.json"
RUNS, PROJECT, DATA = "runs", "project", "data"
"""The folders in it: for the records, for the user's files as they lay, and for data from elsewhere."""

_ALWAYS_UNPACKED = 2**27
_MOST_GROWTH = 100
_BLOCK = 4096
"""What even an empty file or folder takes on a disk."""
_DEEPEST = 64


@dataclass(frozen=True)
class Manifest:
    """Its paths are relative to the top of the zip."""

    experiment: str
    runs: dict[str, str | None]
    """By run id, its data file if that is in the zip."""
    folder: str
    """The one that stands for the working directory."""
    import_path: list[str]
    """Further folders in which Python found the user's modules."""
    left_out: list[str]
    """Files that the user's code reads and that are not in the zip, as seen from `folder`."""
    format: int = FORMAT


def write(path: Path, manifest: Manifest, members: Mapping[str, bytes | Path]) -> None:
    for name in members:
        if not is_plain(name):
            raise InputError(f"The name {name!a} is not safe to unpack on every system. Rename the file.")
    for compression in (ZIP_DEFLATED, ZIP_STORED):
        with ZipFile(path, "w", compression, compresslevel=1, strict_timestamps=False) as archive:
            archive.writestr(MANIFEST, orjson.dumps(asdict(manifest), option=orjson.OPT_INDENT_2))
            for name, content in members.items():
                if isinstance(content, Path):
                    archive.write(content, name)
                else:
                    archive.writestr(name, content)
        if not grows_too_much(archive, path.stat().st_size):  # Or it would be refused.
            return


def is_export(path: Path) -> bool:
    if not is_zipfile(path):
        return False
    with _reading(path), ZipFile(path) as archive:
        return MANIFEST in archive.namelist()


@contextmanager
def unpacked(path: Path) -> Iterator[tuple[Path, Manifest]]:
    """A temporary folder with its contents."""
    with TemporaryDirectory(prefix="gdlab-export-", ignore_cleanup_errors=True) as scratch:
        top = Path(scratch).resolve()
        with _reading(path), ZipFile(path) as archive:
            _validate_members(archive, path, top)
            archive.extractall(top)
            manifest = _manifest((top / MANIFEST).read_bytes(), path)
        yield top, manifest


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot unpack {path}: {error.strerror or error}.") from error
    # zipfile raises RuntimeError for a password.
    except (BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not from `gdlab export` ({error}).") from error


def _validate_members(archive: ZipFile, path: Path, top: Path) -> None:
    for member in archive.infolist():
        if problem := _problem(member):
            raise InputError(f"{path} is refused: {member.filename!a:.200} {problem}.")
    if MANIFEST not in archive.namelist():
        raise InputError(f"{path} is not from `gdlab export`: it has no {MANIFEST}.")
    size = f"It would unpack to {_unpacked_size(archive) / 1e9:,.1f} GB"
    if grows_too_much(archive, path.stat().st_size):
        raise InputError(f"{path} is refused. {size}, over {_MOST_GROWTH} times its size, as no export does.")
    if _unpacked_size(archive) > shutil.disk_usage(top).free:
        raise InputError(f"{path} is too large. {size}: point TMPDIR at a folder with that much room.")


def _problem(member: ZipInfo) -> str | None:
    if not is_plain(member.filename.removesuffix("/")):
        return "is not a plain path within its folder"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        return "is a link or a special file"
    if member.compress_type not in (ZIP_DEFLATED, ZIP_STORED):  # zipfile unpacks others without a bound.
        return "is not compressed as gdlab does it"
    return None


def is_plain(name: str) -> bool:
    """Whether it stays within its folder, also on Windows."""
    parts = name.split("/")
    is_relative = all(part.strip(". ") for part in parts) and "\\" not in name and name[1:2] != ":"
    return is_relative and len(parts) <= _DEEPEST


def _unpacked_size(archive: ZipFile) -> int:
    """zipfile stops at the size that a member declares."""
    return sum(member.file_size + _BLOCK * (1 + member.filename.count("/")) for member in archive.infolist())


def grows_too_much(archive: ZipFile, packed_size: int) -> bool:
    return _unpacked_size(archive) > max(_ALWAYS_UNPACKED, _MOST_GROWTH * packed_size)


def _manifest(content: bytes, path: Path) -> Manifest:
    values = orjson.loads(content)
    validate_format(values["format"], str(path), "export", FORMAT)
    manifest = Manifest(**{field.name: values[field.name] for field in fields(Manifest)})
    if not (isinstance(manifest.runs, dict) and manifest.runs):
        raise ValueError("it lists no runs")
    paths = [*manifest.runs, *filter(None, manifest.runs.values()), manifest.folder, *manifest.import_path]
    if not all(isinstance(each, str) for each in [*paths, *manifest.left_out]):
        raise TypeError(f"{MANIFEST} has a path that is not text")
    if not all(map(is_plain, paths)):
        raise ValueError(f"{MANIFEST} names a path outside it")
    return manifest
