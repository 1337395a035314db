"""Apply a run's hypothesis to new rows, with its recorded preprocessing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core import hypothesis
from gdlab.core.types import Floats
from gdlab.data import DatasetConfig, Encoding, encode_file
from gdlab.errors import InputError
from gdlab.records.record import Record


def predict(record: Record, typed: Sequence[str], file: Path | None) -> tuple[Floats, list[Any] | None]:
    """hθ(x) and, for a classifier, the class: for `COLUMN=VALUE` pairs, or for each row of a file.

    A row with a missing number gives NaN, and None.
    """
    if record.preprocessing is None:
        raise InputError("That run minimised a plain function, so it has no hypothesis to predict with.")
    if record.outcome in ("diverged", "failed"):
        raise InputError(f"That run {record.outcome}, so its θ predicts nothing. {record.diagnosis}")
    encoding = Encoding.from_json(record.preprocessing["encoding"])
    if (file is None) == (not typed):
        example = " ".join(f"{name}=…" for name in encoding.columns[:6])
        raise InputError(f"Give either the values, as in {example}, or --input FILE.")
    if file is None:
        X = encoding.encode_values(dict(_pair(text, encoding) for text in typed))
    else:
        dataset = record.config["dataset"]
        X = encode_file(encoding, file, None if dataset.get("function") else DatasetConfig.parse(dataset))
    z = hypothesis.predict(np.array(record.theta), X)
    with np.errstate(all="ignore"):
        predictions = hypothesis.LINKS[record.preprocessing.get("link", "identity")](z)
    if classes := record.preprocessing.get("classes"):
        return predictions, np.array([*classes, None], dtype=object)[np.where(np.isnan(z), 2, z > 0)].tolist()
    return predictions, None


def _pair(text: str, encoding: Encoding) -> tuple[str, str]:
    """Split at the first `=`, unless a column's own name holds one."""
    named = [name for name in encoding.columns if text.startswith(f"{name}=")]
    name = max(named, key=len, default=text.partition("=")[0])
    if name == text:
        raise InputError(f"Expected COLUMN=VALUE, not '{text}'.")
    return name, text[len(name) + 1 :]
