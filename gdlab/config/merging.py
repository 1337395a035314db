"""One folder with all the config files, since along Hydra's search path a packaged file hides the user's."""

import re
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from gdlab.config import folders
from gdlab.errors import InputError, unknown

PACKAGE_HEADER = re.compile(rb"^ *# *@package +\S+(?=\s*$)", re.MULTILINE)
HYDRA_NODE = "_hydra"
"""Under this name, what files set under `hydra` stays apart from Hydra's defaults."""


def merge(files: dict[str, Path], primary: str, merged: Path) -> None:
    if primary not in files:
        raise unknown("config", primary, [name for name in files if "/" not in name])
    for name, path in files.items():
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        # Hydra reads this header only above the first ordinary comment.
        if header := PACKAGE_HEADER.search(content):
            content = header[0] + b"\n" + content
        elif name.startswith("experiment/") or name == primary:
            content = b"# @package _global_\n" + content
        # gdlab uses joblib itself, so Hydra's plugin need not be installed.
        content = re.sub(rb"(hydra/launcher:\s*)joblib", rb"\1basic", content)
        if b"searchpath" not in content:
            content = re.sub(rb"(?m)^hydra:", f"{HYDRA_NODE}:".encode(), content)
        _write(merged, name, content)
    for name in (primary, "config"):  # A primary config's defaults list builds on `config`.
        if not re.search(rb"(?m)^\W?defaults\W?:", files[name].read_bytes()):
            return _lay_over_defaults(files, name, merged)
    return None


def _lay_over_defaults(files: dict[str, Path], primary: str, merged: Path) -> None:
    """A file without a defaults list, such as a saved config, changes the keys of gdlab's own.

    What it holds for a group becomes an option, so that the command line can choose another.
    """
    loaded, base = OmegaConf.load(merged / f"{primary}.yaml"), OmegaConf.load(folders.DEFAULT_CONFIG)
    if not isinstance(loaded, DictConfig):
        raise InputError(f"{files[primary]} is not a config: it holds no keys.")
    own = cast(dict[str, Any], OmegaConf.to_container(loaded))
    own.pop("experiment", None)  # `--cfg job` prints its name beside the keys that it has set.
    for entry in base.defaults[1:]:
        [(group, default)] = entry.items()
        if isinstance(node := own.pop(group, default), dict):
            named = node.get("name", "file" if "path" in node else default)
            inherits = f"{group}/{named}" in files and not node.get("function")
            option = f"{named}_as_given" if inherits or "name" in node else primary.rpartition("/")[2]
            node = {"defaults": [named, "_self_"], "name": named, **node} if inherits else node
            _write(merged, f"{group}/{option}", OmegaConf.to_yaml(node).encode())
            node = option
        entry[group] = node
    content = OmegaConf.to_yaml(OmegaConf.merge(base, own))
    _write(merged, primary, f"# @package _global_\n{content}".encode())


def _write(folder: Path, name: str, content: bytes) -> None:
    path = folder / f"{name}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
