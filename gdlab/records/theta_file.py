"""`theta.npz`: what a wide run's `result.json` leaves out. `scipy.sparse.load_npz` reads its θ as one row."""

import io
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np
import orjson

from gdlab.core.types import Floats
from gdlab.data.design.encoding import Encoding
from gdlab.data.limits import MOST_SPARSE_COLUMNS
from gdlab.errors import InputError
from gdlab.records.export_file import grows_too_much
from gdlab.records.names import THETA_FILE
from gdlab.records.record import Record

_ENCODING = "encoding.json"


def theta_to_npz(theta: Floats, encoding: Mapping[str, Any], start: Floats | None) -> bytes:
    """Only non-zero values take room. `start` is for a run that began where another one ended."""
    arrays = _nonzeros(theta, "")
    arrays |= {"indptr": [0, len(arrays["data"])], "shape": [1, len(theta)], "format": b"csr"}
    arrays |= {} if start is None else _nonzeros(start, "start_")
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_ENCODING, orjson.dumps(encoding))
        for name, array in arrays.items():
            np.save(member := io.BytesIO(), array)
            # Floats hardly shrink.
            archive.writestr(f"{name}.npy", member.getbuffer(), ZIP_STORED if "data" in name else None)
    return content.getvalue()


def whole_record(record: Record, content: bytes, source: str = THETA_FILE) -> Record:
    """A wide run's record with all of θ, all features' names, the encoding, and any `start` in `wide`."""
    try:
        with np.load(io.BytesIO(content)) as arrays:
            if grows_too_much(arrays.zip, len(content)) or any(
                member.compress_type not in (ZIP_DEFLATED, ZIP_STORED) for member in arrays.zip.infolist()
            ):
                raise ValueError("it is not compressed as gdlab does it")
            steps = {**(record.preprocessing or {}), "encoding": orjson.loads(arrays.zip.read(_ENCODING))}
            encoding, wide = Encoding.from_json(steps["encoding"]), dict(record.wide or {})
            size = encoding.width + steps["intercept"]
            if not size == wide["size"] == arrays["shape"][1] <= MOST_SPARSE_COLUMNS + 1:
                raise ValueError("its θ has another length")
            theta = _vector(arrays, "", size)
            wide |= {"start": _vector(arrays, "start_", size)} if "start_data" in arrays else {}
    except (BadZipFile, zlib.error, EOFError, MemoryError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{source} is damaged or is not this run's ({error}).") from error
    found = None if record.outcome == "failed" else theta
    return replace(record, theta=found, features=encoding.features, preprocessing=steps, wide=wide)


def _nonzeros(values: Floats, prefix: str) -> dict[str, Any]:
    indices = np.flatnonzero(values).astype(np.int32)
    return {f"{prefix}indices": indices, f"{prefix}data": values[indices]}


def _vector(arrays: Mapping[str, Any], prefix: str, size: int) -> Floats:
    values = np.zeros(size)
    values[arrays[f"{prefix}indices"]] = arrays[f"{prefix}data"]
    return values
