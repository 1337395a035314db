"""Where YAML files are found: the user's folders win over the packaged ones."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gdlab.digests import digest
from gdlab.errors import InputError

GROUPS = ("dataset", "optimizer", "schedule", "objective", "experiment")

_PACKAGE = Path(__file__).parents[1]
_BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent
_OPTIONS = ("--config-dir", "--config-path", "--config-name")
DEFAULT_CONFIG = _BUNDLED / "conf" / "config.yaml"


@dataclass(frozen=True)
class ConfigSource:
    """Where a command's config comes from, beyond gdlab's own files and the working directory's."""

    folders: tuple[Path, ...] = ()
    """The last one wins."""
    name: str = "config"
    """Of the primary file."""

    @classmethod
    def of(cls, *folders: str | Path | None, name: str | None = None) -> Self:
        return cls(tuple(map(Path, filter(None, folders))), re.sub(r"\.ya?ml$", "", name or "config"))

    @classmethod
    def from_command(cls, words: Sequence[str]) -> tuple[Self, list[str]]:
        """From words that start with `options`. Returns the other words too."""
        rest, given = list(words), {}
        while rest and rest[0] in _OPTIONS:
            given[rest[0]], rest = rest[1], rest[2:]
        return cls.of(*map(given.get, _OPTIONS[:2]), name=given.get(_OPTIONS[2])), rest

    @property
    def options(self) -> list[str]:
        pairs = [*zip(_OPTIONS, map(str, self.folders), strict=False)]
        pairs += [(_OPTIONS[2], self.name)] if self.name != "config" else []
        return [word for pair in pairs for word in pair]


USUAL = ConfigSource()


def config_files(source: ConfigSource = USUAL) -> dict[str, Path]:
    """Each config's file, by its name in Hydra, such as `optimizer/adam`."""
    folders = [
        (root / name, group)
        for root in (_BUNDLED, Path.cwd())
        for name, group in (("conf", ""), ("experiments", "experiment"))
    ]
    for folder in source.folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder, so it holds no configs.")
        folders += [(folder, ""), (folder / "experiments", "experiment")]
    return {
        Path(group, path.relative_to(folder).with_suffix("")).as_posix(): path
        for folder, group in folders
        for depth in ("", "*/", "*/*/")
        for path in sorted(folder.glob(f"{depth}*.y*ml"))
        if path.is_file()
    }


def files_digest(source: ConfigSource) -> str | None:
    """Of all the config files. None if they take values from elsewhere, by a resolver or a search path."""
    primary = [source.name.encode()] if source.name != "config" else []
    contents = [name.encode() + path.read_bytes() for name, path in sorted(config_files(source).items())]
    return (
        None
        if calls_resolver(text := repr(contents)) or "searchpath" in text
        else digest(*contents, *primary)
    )


def calls_resolver(text: str) -> bool:
    """As in `${oc.env:HOME}`."""
    return re.search(r"\$\{\s*[\w.]+\s*:", text) is not None


def options(files: dict[str, Path], group: str) -> dict[str, Path]:
    return {
        name.removeprefix(f"{group}/"): files[name] for name in sorted(files) if name.startswith(f"{group}/")
    }


def description(path: Path) -> str:
    """A file's first comment: what the option is, or the question that the experiment answers."""
    lines = (line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    return next((line.lstrip("# ") for line in lines if line.startswith("#") and "@package" not in line), "")
