"""Completing overrides in the shell. It reads the YAML files itself, since Hydra is slow to import."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from gdlab.errors import GdlabError


def complete_override(ctx: typer.Context, incomplete: str) -> list[str]:
    from gdlab.config import folders

    given = ctx.params
    with suppress(GdlabError):
        files = folders.config_files(
            folders.ConfigSource.of(given.get("config_dir"), given.get("config_path"))
        )
        # bash splits a word at "=", and replaces only what follows it.
        words = os.environ.get("COMP_WORDS", "").split("\n")[: int(os.environ.get("COMP_CWORD", "0")) + 1]
        typed = " ".join(words or given.get("overrides") or ()).replace(" = ", "=").replace(" =", "=").split()
        whole = typed[-1] if "=" in words[-2:] else incomplete
        key, equals, _ = whole.partition("=")
        if equals:
            start = whole[: max(whole.rfind(","), len(key)) + 1]
            offers = [start + option for option in folders.options(files, key.lstrip("+"))]
            return [offer[len(whole) - len(incomplete) :] for offer in offers if offer.startswith(whole)]
        chosen = ["config", *(word.replace("=", "/") for word in typed)]
        keys = {
            key for name in chosen if name in files for key in _keys(files[name], name.rpartition("/")[0])
        }
        return sorted(f"{key}=" for key in {*keys, *folders.GROUPS} if key.startswith(incomplete))
    return []


def _keys(path: Path, group: str) -> list[str]:
    import yaml

    from gdlab.config.keys import flatten

    content: Any = None
    with suppress(yaml.YAMLError):
        content = yaml.safe_load(text := path.read_bytes())
    if not isinstance(content, dict) or group == "experiment":
        return []
    prefix = f"{group}." if group and b"@package _global_" not in text else ""
    return [key for key in flatten(content, prefix) if not key.endswith(("defaults", "name", "function"))]
