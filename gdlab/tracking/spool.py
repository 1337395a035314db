"""Writes that wait on disk until the store has them."""

import json
import logging
import time
import uuid
from base64 import b64decode, b64encode
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from gdlab.errors import GdlabError, StoreError
from gdlab.records import names
from gdlab.records.entry import Curve, DatasetInput, Entry
from gdlab.tracking.files import draft_of, locked, publish
from gdlab.tracking.location import mlflow_uri, outputs_folder, workspace_of
from gdlab.tracking.redaction import redact

Undelivered = dict[Path, Exception]
"""The files that stay, each with the reason."""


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

    def files(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("*.json"))

    def take(self, file: Path) -> None:
        """From another spool."""
        with suppress(OSError):  # Another process was quicker, or the folder is read-only.
            self.folder.mkdir(exist_ok=True)
            file.replace(self.folder / file.name)

    def deliver(self, send: Callable[[PendingWrite], object]) -> Undelivered:
        """Send what waits, or see another process do so. What cannot be sent stays."""
        undelivered: Undelivered = {}
        try:
            for file in self.files():
                while file.exists() and file not in undelivered:
                    with suppress(TimeoutError), locked(self.folder, timeout=0.1):
                        if file.exists() and (error := _try_sending(file, send)):
                            undelivered[file] = error
        except OSError as error:
            undelivered[self.folder] = error
        return undelivered

    def redirect(self, file: Path, experiment: str, keys: Container[str]) -> bool:
        """Let the file's entries with these keys wait for another experiment. Returns whether it has any."""
        with locked(self.folder):
            if not file.exists() or (pending := read_pending(file)).experiment == experiment:
                return False
            if not (taken := [entry for entry in pending.entries if entry.tags[names.KEY] in keys]):
                return False
            self.add(PendingWrite(experiment, taken))
            if rest := [entry for entry in pending.entries if entry.tags[names.KEY] not in keys]:
                self.add(PendingWrite(pending.experiment, rest))
            file.unlink()
            return True


def spool_for(location: Path | str) -> Spool:
    """The spool of a store's present workspace."""
    if isinstance(location, Path):
        return Spool(location.with_name(f"{location.name}.spool"))
    return _spool_named(location, f"\n{workspace_of(location) or ''}")


def earlier_spool_for(uri: str) -> Spool:
    """That of gdlab 0.1, which all workspaces shared."""
    return _spool_named(uri, "")


def warn_of(undelivered: Undelivered) -> None:
    by_cause: dict[str, list[Path]] = {}
    for file, error in undelivered.items():
        by_cause.setdefault(str(error), []).append(file)
    for cause, (first, *others) in by_cause.items():
        files = f"{first} and {len(others):,} more beside it" if others else first
        logging.getLogger(__name__).warning(
            "The results in %s could not be delivered, and stay. %s", files, cause
        )


def _spool_named(uri: str, ending: str) -> Spool:
    """Its name holds no secret, and stays the same when a password changes."""
    address = redact(mlflow_uri(uri)).rstrip("/") + ending
    return Spool(outputs_folder() / "spool" / sha256(address.encode(errors="replace")).hexdigest()[:16])


def _try_sending(file: Path, send: Callable[[PendingWrite], object]) -> Exception | None:
    try:
        send(read_pending(file))
    except (GdlabError, ValueError, KeyError, TypeError) as error:
        return error
    file.unlink(missing_ok=True)
    return None


def _plain(value: Any) -> object:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return dict(value) if isinstance(value, Mapping) else list(value)


def read_pending(file: Path) -> PendingWrite:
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
