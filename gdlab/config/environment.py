"""Values from the environment. Those passed to the user's code may be secrets, and are not recorded."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from gdlab.config import overrides
from gdlab.config.folders import GROUPS, calls_resolver
from gdlab.config.keys import map_text
from gdlab.config.secrets import Secrets, remember, scrub
from gdlab.data import DatasetConfig
from gdlab.errors import InputError
from gdlab.plugins.code import is_built_in

Tree = dict[str, Any]
Concealed = Mapping[tuple[str, str], Any]
"""For a group and an argument of its function, the interpolation that is recorded in place of its value."""

OWN_KEYS = {"function", "warmup", *(field.name for field in fields(DatasetConfig))}
_SHIELD = "\0"
_LABELS = (("tracking", "tags"), ("tracking", "experiment"), *((group, "name") for group in GROUPS))
"""Keys that are stored, and work as well without the secret that they copy."""
_REFERENCE = re.compile(r"\$\{(?!\s*oc\.(env|decode)\s*:)")


def resolve(tree: Tree) -> tuple[Tree, Concealed]:
    """The tree without interpolations, and those of its values that must not be recorded."""
    resolved = _resolve(tree)
    if not calls_resolver(repr(tree)):
        return resolved, {}
    sources = tree
    with suppress(OmegaConfBaseException):  # A resolver may supply part of a key.
        # With references to other keys filled in, each value shows the resolvers that it depends on.
        shielded = map_text(tree, lambda text: re.sub(r"(?<!\\)\$\{(?=\s*[\w.]+\s*:)", _SHIELD, text))
        sources = map_text(_resolve(shielded), lambda text: text.replace(_SHIELD, "${"))
    concealed = concealed_in(sources, resolved)
    resolved = _typed(resolved, sources, concealed)
    remember(found := secrets(resolved, concealed))
    for section, key in _LABELS:
        if found and isinstance(node := resolved.get(section), dict) and key in node:
            written = tree[section][key] if isinstance(tree[section], dict) else tree[section]
            node[key] = _without_copies(node[key], written, found)
    return resolved, concealed


def reveal(recorded: Tree) -> tuple[Tree, Concealed]:
    """A record's config with this environment's values for its own code. Nothing else is resolved."""
    tree, concealed = dict(recorded), concealed_in(recorded, recorded)
    for (group, key), source in concealed.items():
        try:
            value = _resolve({key: source})[key]
        except OmegaConfBaseException as error:
            cause = str(error).partition("\n")[0].rpartition("interpolation: ")[2]
            raise InputError(f"The run took {group}.{key} from {source}, which fails here: {cause}") from None
        tree[group] = tree[group] | {key: _typed(value, source, concealed, f"{group}.{key}")}
    remember(secrets(tree, concealed))
    return tree, concealed


def concealed_in(sources: Tree, resolved: Tree) -> Concealed:
    return {
        (group, key): source
        for group in GROUPS
        if isinstance(node := sources.get(group), dict)
        and (function := resolved[group].get("function"))
        and not is_built_in(str(function))
        for key, source in node.items()
        if key not in OWN_KEYS and calls_resolver(repr(source))
    }


def as_recorded(tree: Mapping[str, Any], concealed: Concealed) -> Tree:
    recorded = dict(tree)
    for (group, key), source in concealed.items():
        if group in recorded:
            recorded[group] = recorded[group] | {key: source}
    return recorded


def secrets(tree: Mapping[str, Any], concealed: Concealed) -> Secrets:
    """The texts to keep out of messages and labels."""
    found = {str(tree[group][key]): f"<{group}.{key}>" for group, key in concealed if group in tree}
    for name in re.findall(r"oc\.env\s*:\W*(\w+)", repr(concealed)):
        found[os.environ.get(name, "")] = f"<{name}>"
    return found


def as_typed(text: str) -> Any:
    """As if it had been typed on the command line."""
    with suppress(InputError):
        if not (parsed := overrides.parse(f"value={text.strip()}")).swept:
            return parsed.choices[0]
    return text


def _without_copies(value: Any, written: Any, found: Secrets) -> Any:
    """Without the secrets that it takes from other keys. What it asks of the environment itself stays."""
    if isinstance(value, dict):
        own = written if isinstance(written, dict) else dict.fromkeys(value, written)
        return {key: _without_copies(item, own[key], found) for key, item in value.items()}
    if _REFERENCE.search(str(written)) and (scrubbed := scrub(str(value), found)) != str(value):
        return scrubbed
    return value


def _resolve(tree: Tree) -> Tree:
    return cast(Tree, OmegaConf.to_container(OmegaConf.create(tree), resolve=True, throw_on_missing=True))


def _typed(value: Any, source: Any, concealed: Concealed, key: str = "") -> Any:
    """`oc.env` gives text. Where a key takes no text, read it as if it had been typed on the command line."""
    group, _, argument = key.partition(".")
    if overrides.takes_text(key) or ((group, argument) in concealed and group in ("dataset", "objective")):
        return value
    if isinstance(value, dict) and isinstance(source, dict):
        return {n: _typed(item, source[n], concealed, f"{key}.{n}".lstrip(".")) for n, item in value.items()}
    if isinstance(value, list) and isinstance(source, list):
        return [_typed(item, own, concealed, key) for item, own in zip(value, source, strict=True)]
    if isinstance(value, str) and "${oc.env:" in str(source):
        return as_typed(value)
    return value
