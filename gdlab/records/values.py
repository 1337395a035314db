"""A config's values in JSON and as MLflow's params, such that each is read back as it was."""

import math
from functools import lru_cache
from typing import Any

import orjson

_NOT_FINITE = {".inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
"""JSON has no such numbers, so they are stored as text, in YAML's spelling."""
_PAIRS = "!!pairs"
"""JSON's keys are text, so a mapping with other keys is stored as a list of pairs under this one."""


def for_json(value: Any) -> Any:
    kind = type(value)
    if kind is dict and not all(type(key) is str for key in value):
        return {_PAIRS: [for_json(list(pair)) for pair in value.items()]}
    if kind is dict:
        return {key: for_json(item) for key, item in value.items()}
    if kind is list:
        return [for_json(item) for item in value]
    if kind is float and not math.isfinite(value):
        return next(text for text, number in _NOT_FINITE.items() if str(number) == str(value))
    return value


def from_json(value: Any) -> Any:
    if isinstance(value, dict) and _PAIRS in value:
        return dict(from_json(value[_PAIRS]))
    if isinstance(value, dict):
        return {key: from_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_json(item) for item in value]
    return _NOT_FINITE.get(value, value) if isinstance(value, str) else value


def to_param(value: Any) -> str:
    """Text stays bare unless it could be taken for something else, so that types survive the store."""
    return value if isinstance(value, str) and from_param(value) == value else orjson.dumps(value).decode()


@lru_cache(maxsize=4096)
def from_param(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return text
