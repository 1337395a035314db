"""What both stores do alike, so that MLflow's client cannot tell which one wrote a run."""

import getpass
import re
import shlex
import sys
import time
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from gdlab.errors import InputError
from gdlab.records import names
from gdlab.records.entry import ID_DIGITS, Entry
from gdlab.tracking.location import artifact_root, mlflow_uri
from gdlab.tracking.redaction import redact

FIND_LIMIT = 10

# MLflow's limits, in characters
NAME_LIMIT = 250
PARAM_LIMIT = 6_000
TAG_LIMIT = 8_000
EXPERIMENT_TAG_LIMIT = 20_000

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def fit_text(text: str, limit: int) -> str:
    """The text, cut to length and without the characters that some database refuses."""
    return _UNSTORABLE.sub("\ufffd", text[:limit])


def fit_values(values: Mapping[str, str], limit: int) -> dict[str, str]:
    joined = "".join(values.values())
    if len(joined) <= limit and not _UNSTORABLE.search(joined):
        return dict(values)
    return {key: fit_text(value, limit) for key, value in values.items()}


def split_tags(tags: Mapping[str, str | None], limit: int) -> tuple[dict[str, str], list[str]]:
    """Those to set, cut to length, and the keys of those to remove."""
    kept = {key: value for key, value in tags.items() if value is not None}
    return fit_values(kept, limit), [key for key in tags if key not in kept]


def with_run_id(entry: Entry, run_id: str) -> dict[str, str]:
    """The entry's description, whose commands name the run by the id that the store has given it."""
    if (text := entry.tags.get(names.DESCRIPTION)) is None:
        return {}
    return {names.DESCRIPTION: text.replace(entry.id[:ID_DIGITS], run_id[:ID_DIGITS])}


def as_stored(entry: Entry) -> Entry:
    """The entry within MLflow's limits, and with the tags that a store adds."""
    name = fit_text(entry.name, NAME_LIMIT) or entry.id
    tags = {**entry.tags, names.RUN_NAME: name, names.USER: USER, names.ENTRY: entry.id}
    tags[names.CHECKSUM] = checksum(entry.artifacts)
    dataset = entry.dataset and replace(entry.dataset, name=fit_text(entry.dataset.name, NAME_LIMIT))
    params = fit_values(entry.params, PARAM_LIMIT)
    return replace(entry, name=name, params=params, tags=fit_values(tags, TAG_LIMIT), dataset=dataset)


def checksum(files: Mapping[str, bytes]) -> str:
    """Of the files that make up a run's record."""
    return " ".join(f"{zlib.crc32(files[name]):08x}" if name in files else "-" for name in names.RECORD_FILES)


def status(entry: Entry) -> str:
    return "FAILED" if entry.failed else "FINISHED"


def usage_tags(location: Path | str) -> dict[str, str]:
    """The tags that mark an experiment as the one used last."""
    root = {names.ARTIFACT_ROOT: str(artifact_root(location))} if isinstance(location, Path) else {}
    return {names.LAST_USED: str(time.time_ns()), **root}


def validate_experiment_name(name: str) -> None:
    if not name.strip() or name != fit_text(name, NAME_LIMIT):
        raise InputError(f"An experiment's name must be 1 to {NAME_LIMIT} characters of text, not {name!r}.")


def validate_artifact_name(name: str) -> None:
    path = PurePosixPath(name.replace("\\", "/"))
    if not path.parts or path.is_absolute() or ".." in path.parts or ":" in name:
        raise InputError(f"An artifact's name must be a path inside its run's folder, not {name!r}.")


def could_start_run_id(prefix: str) -> bool:
    return re.fullmatch("[0-9a-f]{0,32}", prefix) is not None


def experiment_stays(name: str) -> str:
    return f"The experiment '{name}' stays in MLflow, since it holds more than the deleted runs."


def artifacts_stay(causes: Sequence[str]) -> list[str]:
    """`causes` has one for each run."""
    return [
        f"The artifacts of {count:,} run{'s' * (count != 1)} stay: {cause}."
        for cause, count in Counter(causes).items()
    ]


def deleted_experiment(name: str, experiment_id: str, location: Path | str) -> InputError:
    uri, python = shlex.quote(redact(mlflow_uri(location))), shlex.quote(sys.executable)
    return InputError(
        f"The experiment '{name}' was deleted, and MLflow keeps its name taken. "
        "Choose another with tracking.experiment=NAME, remove it for good with `gdlab delete`, "
        "or bring it back with:\n"
        f"  MLFLOW_DISABLE_TELEMETRY=true MLFLOW_TRACKING_URI={uri} "
        f"{python} -m mlflow experiments restore -x {experiment_id}"
    )


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


USER = _user()
