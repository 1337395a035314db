"""Short names for contents."""

import hashlib
import json
from pathlib import Path
from typing import Any


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:32]


def value_digest(value: Any) -> str:
    """Of plain data. The standard library's JSON tells inf, -inf, nan and null apart."""
    return digest(json.dumps(value, sort_keys=True).encode())


def secret_digest(text: str, salt: str) -> str:
    """Slow on purpose, so that a record does not help to guess a password."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(errors="surrogateescape"), salt.encode(), 200_000).hex()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
