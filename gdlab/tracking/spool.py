"""Writes that wait on disk until the store has them."""

import json
import logging
import time
import uuid
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from gdlab.errors import GdlabError, StoreError
from gdlab.records.entry import Curve, DatasetInput, Entry
from gdlab.tracking.files import draft_of, locked, publish
from gdlab.tracking.location import mlflow_uri, outputs_folder
from gdlab.tracking.redaction import redact


@dataclass(frozen=True, slots=True)
class PendingWrite:
    """One write: new entries or tags for an experiment, or else tags and files for stored runs."""

    experiment: str = ""
    entries: Sequence[Entry] = ()
    run_ids: Sequence[str] = ()
    tags: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Spool:
    """A folder with a file for each write. A write may be sent twice, which must do no harm."""

    folder: Path

    def add(self, pending: PendingWrite) -> Path:
        import orjson

        file = self.folder / f"{time.time_ns()}-{uuid.uuid4().hex}.json"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft_of(file) as draft:
                draft.write_bytes(orjson.dumps(pending, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY))
                publish(draft, file)
        except OSError as error:
            raise StoreError(
                f"Results cannot be kept in {self.folder}: {error.strerror}. "
                "See whether the disk is full or the folder read-only, then run the command again."
            ) from None
        return file

    def deliver(self, send: Callable[[PendingWrite], object]) -> None:
        """Send what waits, oldest first, or see another process do so. What cannot be sent stays."""
        try:
            for file in sorted(self.folder.glob("*.json")):
                while file.exists():
                    with suppress(TimeoutError), locked(self.folder, timeout=0.1):
                        if file.exists() and not _try_sending(file, send):
                            break
        except OSError as error:
            _warn(self.folder, error)


def spool_for(location: Path | str) -> Spool:
    """A store's spool. Its name holds no secret, and stays the same when a password changes."""
    if isinstance(location, Path):
        return Spool(location.with_name(f"{location.name}.spool"))
    address = redact(mlflow_uri(location)).rstrip("/")
    return Spool(outputs_folder() / "spool" / sha256(address.encode()).hexdigest()[:16])


def _try_sending(file: Path, send: Callable[[PendingWrite], object]) -> bool:
    try:
        send(_read(file))
    except (GdlabError, ValueError, KeyError, TypeError) as error:
        _warn(file, error)
        return False
    file.unlink(missing_ok=True)
    return True


def _warn(path: Path, error: Exception) -> None:
    logging.getLogger(__name__).warning("The results in %s could not be delivered, and stay. %s", path, error)


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return dict(value) if isinstance(value, Mapping) else list(value)


def _read(file: Path) -> PendingWrite:
    pending = json.loads(file.read_bytes())
    entries = [
        Entry(
            **entry
            | {"curves": {key: Curve(**curve) for key, curve in entry["curves"].items()}}
            | {"artifacts": _decoded(entry["artifacts"])}
            | {"dataset": entry.get("dataset") and DatasetInput(**entry["dataset"])}
        )
        for entry in pending["entries"]
    ]
    return PendingWrite(**pending | {"entries": entries, "files": _decoded(pending["files"])})


def _decoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {name: b64decode(content) for name, content in files.items()}
