"""Nested configs as dotted keys, and back."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from gdlab.records.names import is_mlflow_key


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """A mapping stays whole if one of its keys could not be part of a param's name in MLflow."""
    flat = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value and _fit(f"{prefix}{key}", tuple(value)):
            flat.update(flatten(value, f"{prefix}{key}."))
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, leaf = key.split(".")
        node = tree
        for name in parents:
            node = node.setdefault(name, {})
        node[leaf] = value
    return tree


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


@lru_cache(maxsize=1024)
def _fit(parent: str, keys: tuple[object, ...]) -> bool:
    nested = "." in parent  # A group's own keys are the names of arguments.
    return all(
        isinstance(key, str) and is_mlflow_key(f"{parent}.{key}") and not (nested and "." in key)
        for key in keys
    )
