"""Apply a run's hypothesis to new rows, with its recorded preprocessing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core.types import Floats
from gdlab.data import DatasetConfig, Encoding, encode_file
from gdlab.data.config import File
from gdlab.errors import InputError
from gdlab.model import Model
from gdlab.records.identity import SPARSE
from gdlab.records.record import Record
from gdlab.records.run import Run


def model_of(record: Record) -> Model:
    if record.preprocessing is None:
        raise InputError("That run minimised a plain function, so it has no hypothesis to predict with.")
    if record.outcome in ("diverged", "failed") or record.theta is None:
        raise InputError(f"That run {record.outcome}, so its θ predicts nothing. {record.diagnosis}")
    theta = np.asarray(record.theta, dtype=np.float64)
    if (dataset := _file_dataset(record)) and isinstance(dataset.source, File):
        return Model(theta, record.preprocessing, list(dataset.na_values), dataset.source.decimal)
    return Model(theta, record.preprocessing)


def predict(record: Record, typed: Sequence[str], file: Path | None) -> tuple[Floats, list[Any] | None]:
    """For `COLUMN=VALUE` pairs, or for each row of a file."""
    model = model_of(record)
    encoding = model.encoding
    if (file is None) == (not typed):
        example = " ".join(f"{name}=…" for name in encoding.columns[:6])
        raise InputError(f"Give either the values, as in {example}, or --input FILE.")
    if file is None:
        return model.apply(encoding.encode_values(dict(_pair(text, encoding) for text in typed)))
    return model.apply(encode_file(encoding, file, _file_dataset(record)))


def doubts(record: Record, run: Run) -> list[str]:
    """What to know before relying on the run's predictions."""
    notes = []
    if record.outcome != "converged":
        notes.append("This run did not converge" + (f": its gap is {record.gap:.2g}." if record.gap else "."))
    # Sparse data lacks θ* for other reasons too.
    is_sparse = run.params.get(SPARSE) is True
    if run.cause == "separable" if is_sparse else record.optimum_theta is None and record.gap is not None:
        notes.append(
            "This run's θ has no finite optimum, so its predictions may be too sure. Try it with l2."
        )
    return notes


def _file_dataset(record: Record) -> DatasetConfig | None:
    """None for data from a function, which parsing would load."""
    dataset = record.config["dataset"]
    return None if dataset.get("function") else DatasetConfig.parse(dataset)


def _pair(text: str, encoding: Encoding) -> tuple[str, str]:
    """Split at the first `=`, unless a column's own name holds one."""
    named = [raw.name for raw in encoding.inputs if text.startswith(f"{raw.name}=")]
    name = max(named, key=len, default=text.partition("=")[0])
    if name == text:
        raise InputError(f"Expected COLUMN=VALUE, not '{text}'.")
    return name, text[len(name) + 1 :]
