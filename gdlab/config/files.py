"""A config as a YAML file."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, cast

import orjson
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gdlab.errors import InputError
from gdlab.records.values import for_json, from_json


def to_yaml(tree: Mapping[str, Any]) -> str:
    return "".join(_item(orjson.dumps({key: for_json(value)})) for key, value in tree.items())


@lru_cache(maxsize=4096)
def _item(item: bytes) -> str:
    """The runs of a sweep share most items, and writing YAML is slow."""
    return OmegaConf.to_yaml(from_json(orjson.loads(item)))


def from_yaml(content: bytes, source: str) -> dict[str, Any]:
    """As plain data: no interpolation is resolved."""
    try:
        config = OmegaConf.create(content.decode("utf-8-sig"))
    except (YAMLError, OmegaConfBaseException, ValueError, AssertionError) as error:
        raise InputError(f"{source} is not a YAML config: {' '.join(str(error).split())}") from error
    if not isinstance(config, DictConfig):
        raise InputError(f"{source} is not a config: it holds no keys.")
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=False))
