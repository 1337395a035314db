"""Where YAML files are found: the user's folders win over the packaged ones."""

import re
from pathlib import Path

from gdlab.digests import digest
from gdlab.errors import InputError

GROUPS = ("dataset", "optimizer", "schedule", "objective", "experiment")

_PACKAGE = Path(__file__).parents[1]
_BUNDLED = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parent


def config_files(config_dir: Path | None) -> dict[str, Path]:
    """Each config's file, by its name in Hydra, such as `optimizer/adam`."""
    folders = [
        (root / name, group)
        for root in (_BUNDLED, Path.cwd())
        for name, group in (("conf", ""), ("experiments", "experiment"))
    ]
    if config_dir is not None:
        if not config_dir.is_dir():
            raise InputError(f"--config-dir {config_dir} is not a folder.")
        folders += [(config_dir, ""), (config_dir / "experiments", "experiment")]
    return {
        Path(group, path.relative_to(folder).with_suffix("")).as_posix(): path
        for folder, group in folders
        for depth in ("", "*/", "*/*/")
        for path in sorted(folder.glob(f"{depth}*.y*ml"))
        if path.is_file()
    }


def files_digest(config_dir: Path | None) -> str | None:
    """Of all the config files. None if they take values from elsewhere, by a resolver or a search path."""
    contents = [name.encode() + path.read_bytes() for name, path in sorted(config_files(config_dir).items())]
    return None if calls_resolver(text := repr(contents)) or "searchpath" in text else digest(*contents)


def calls_resolver(text: str) -> bool:
    """As in `${oc.env:HOME}`."""
    return re.search(r"\$\{[\w.]+:", text) is not None


def options(files: dict[str, Path], group: str) -> dict[str, Path]:
    return {
        name.removeprefix(f"{group}/"): files[name] for name in sorted(files) if name.startswith(f"{group}/")
    }


def description(path: Path) -> str:
    """A file's first comment: what the option is, or the question that the experiment answers."""
    lines = (line.strip() for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines())
    return next((line.lstrip("# ") for line in lines if line.startswith("#") and "@package" not in line), "")
