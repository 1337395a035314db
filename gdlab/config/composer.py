"""Compose with Hydra once per choice of config groups, and set plain values cheaply."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from hydra.initialize import get_gh_backup, restore_gh_from_backup
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from gdlab.config import environment, folders, hydra_keys
from gdlab.config.folders import ConfigSource
from gdlab.config.keys import flatten
from gdlab.config.merging import HYDRA_NODE, PACKAGE_HEADER, merge
from gdlab.config.overrides import Override
from gdlab.errors import InputError, unknown
from gdlab.plugins.code import is_built_in

Tree = dict[str, Any]
Assignment = tuple[Override, Any]


@dataclass(frozen=True)
class Composed:
    """What Hydra makes of some overrides, with interpolations not yet resolved."""

    tree: Tree
    grids: list[Tree]
    """The experiment's grids: keys with their sweeps."""
    interpolated: bool
    choices: dict[str, str | None]
    """The option of each group."""


Compositions = dict[tuple[str, ...], Composed]
"""By their overrides."""


@dataclass(frozen=True, slots=True)
class Point:
    """One resolved config, and the assignments that gave it."""

    tree: Tree
    assignments: tuple[Assignment, ...]
    has_grid: bool
    """Whether its experiment holds one."""
    experiment_sets_data: bool
    concealed: environment.Concealed


class Composer:
    def __init__(
        self, files: dict[str, Path], primary: str, merged: Path, earlier: Compositions, resolve: bool
    ) -> None:
        self._files, self._primary, self._merged, self._earlier = files, primary, merged, earlier
        self._resolve, self._started = resolve, datetime.now()
        self._composed: Compositions = {}
        self._groups = {name.rpartition("/")[0] for name in files} - {""}
        self._contents = cache(self._read)

    def is_group(self, override: Override) -> bool:
        return override.key.partition("@")[0] in self._groups

    def options(self, group: str) -> list[str]:
        return list(folders.options(self._files, group))

    def composed(self, assignments: Sequence[Assignment]) -> Composed:
        texts = tuple(self._text(*item) for item in assignments if item[0].key != "experiment")
        for override, name in [item for item in assignments if item[0].key == "experiment"][-1:]:
            if name is not None:
                texts = (self._text(override, name), *texts)
            elif self.composed([]).tree["experiment"]:
                texts = ("~experiment", *texts)
        if texts not in self._composed:
            if texts not in self._earlier or folders.calls_resolver(repr(texts)):
                self._earlier[texts] = self._compose(texts)
            self._composed[texts] = deepcopy(self._earlier[texts])  # The user's code gets its lists.
        return self._composed[texts]

    def point(self, assignments: Sequence[Assignment]) -> Point:
        """The resolved config. An assignment to a key that this choice of groups lacks is left out."""
        choices = [item for item in assignments if self.is_group(item[0])]
        base = self.composed(choices)
        implied = self._implied(choices) if base.tree["experiment"] or self._primary != "config" else {}
        tree, interpolated, made, plain = dict(base.tree), base.interpolated, list(choices), True
        for override, value in [*implied.values(), *assignments]:
            if self.is_group(override):
                continue
            if override.from_grid and override.key in implied and not implied[override.key][0].from_grid:
                value = implied[override.key][1]
            parent, leaf = _copy_path(tree, override)
            if parent is not None and leaf not in parent and not override.prefix and plain:
                continue
            made.append((override, value))
            if parent is None or override.prefix == "~" or dict in (type(value), type(parent.get(leaf))):
                plain = False
            else:
                parent[leaf] = value
                interpolated = interpolated or (isinstance(value, str | list) and _interpolated(value))
        if not plain:  # Merging and deleting are Hydra's business.
            tree, interpolated = self.composed(made).tree, True
        del made[len(choices) : len(choices) + len(implied)]
        experiment = self._contents(f"experiment/{base.tree['experiment']}")
        tree, concealed = self._resolved(tree, base.choices) if interpolated and self._resolve else (tree, {})
        return Point(
            tree,
            tuple(made),
            has_grid=any(base.grids),
            experiment_sets_data="dataset" in experiment or "/dataset" in repr(experiment.get("defaults")),
            concealed=concealed,
        )

    def _compose(self, texts: tuple[str, ...]) -> Composed:
        with _explained(self._files, self._merged), warnings.catch_warnings():
            # Hydra then puts it last, so a file's own keys win, as its author expects.
            warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
            config = compose(self._primary, list(texts), return_hydra_config=True)
            tree = cast(Tree, OmegaConf.to_container(config, resolve=False))
        hydra = tree.pop("hydra")
        for group, choice in hydra["runtime"]["choices"].items():
            if group in folders.GROUPS and group in tree:
                if isinstance(tree[group], dict):
                    tree[group]["name"] = self._name(group, choice, tree[group])
                if (name := _merely_named(group, tree[group], choice)) in self.options(group):
                    raise InputError(
                        f"To choose that {group} in an experiment, write {_choosing(group, name)}."
                    )
        shared, grids = _follow_hydra_keys(tree, hydra), tree.pop("grids", None) or [{}]
        if not isinstance(grids, list) or not all(isinstance(grid, dict) for grid in grids):
            raise InputError("grids must be a list of grids, each a mapping like hydra.sweeper.params.")
        if tree.get("experiment") is not None:
            raise InputError(
                "The key `experiment` only chooses a file, whose keys go at its top level, under"
                " `# @package _global_`. To name an experiment in MLflow, set tracking.experiment."
            )
        tree["experiment"] = hydra["runtime"]["choices"].get("experiment")
        return Composed(
            tree, [shared | grid for grid in grids], _interpolated(tree), hydra["runtime"]["choices"]
        )

    def _name(self, group: str, choice: str, node: Tree) -> Any:
        """A dataset that builds on another, such as `file`, is still called after its own option."""
        name, path = node.get("name", choice), self._files.get(f"{group}/{choice}")
        if group != "dataset" or path is None or name not in self.options(group):
            return name
        return name if name != "file" and re.search(rb"(?m)^name:", path.read_bytes()) else choice

    def _implied(self, choices: Sequence[Assignment]) -> dict[str, Assignment]:
        """What the chosen options set outside their groups, as `sgd` does. It wins over an experiment."""
        implied: dict[str, Assignment] = {}
        for choice, name in {override.key: (override, name) for override, name in choices}.values():
            content = self._contents(f"{choice.key}/{name}") if choice.key != "experiment" else {}
            outside = {key: value for key, value in content.items() if key not in (choice.key, "defaults")}
            for key, value in flatten(outside).items():
                implied[key] = Override(key, [value], "++", choice.from_grid), value
        return implied

    def _read(self, name: str) -> Tree:
        """The keys that a file sets at the top of the config."""
        if name not in self._files:
            return {}
        path = self._merged / f"{name}.yaml"
        header = PACKAGE_HEADER.search(path.read_bytes())
        if not header or not header[0].endswith(b"_global_"):
            return {}
        return cast(Tree, OmegaConf.to_container(OmegaConf.load(path)))

    def _resolved(self, tree: Tree, choices: dict[str, str | None]) -> tuple[Tree, environment.Concealed]:
        tree = hydra_keys.with_runtime(tree, self._started, choices)
        with _explained(self._files, self._merged):
            resolved, concealed = environment.resolve(tree)
        added = tree.keys() - self.composed([]).tree.keys()
        variables = added & set(re.findall(r"\$\{\.*(\w+)", repr(tree)))  # Keys that exist to be referred to.
        return {key: value for key, value in resolved.items() if key not in variables}, concealed

    def _text(self, override: Override, value: Any) -> str:
        if override.key not in self._groups or override.prefix == "~" or not isinstance(value, str | int):
            return override.text(value)
        name = re.sub(r"^(\./)?experiments/|\.ya?ml$", "", str(value))
        if f"{override.key}/{name}" not in self._files:
            if override.key == "dataset" and Path(str(value)).is_file():
                raise InputError(f"To read a file, write dataset=file dataset.path={value}.")
            raise unknown(override.key, value, self.options(override.key))
        prefix = "" if override.key in folders.GROUPS else override.prefix
        return Override(override.key, [name], prefix).text(name)


@contextmanager
def composer(source: ConfigSource, *, resolve: bool = True) -> Iterator[Composer]:
    """Without `resolve`, points keep their interpolations."""
    files, outer = folders.config_files(source), get_gh_backup()
    version = folders.files_digest(source)
    with TemporaryDirectory(prefix="gdlab-conf-") as merged:
        with _explained(files, Path(merged)):
            merge(files, source.name, Path(merged))
        GlobalHydra.instance().clear()  # The caller may be a Hydra app itself.
        try:
            with initialize_config_dir(merged, version_base="1.3"):
                earlier = _compositions(version) if version else {}
                yield Composer(files, source.name, Path(merged), earlier, resolve)
        finally:
            restore_gh_from_backup(outer)


@contextmanager
def _explained(files: dict[str, Path], merged: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError, OSError) as error:
        message = str(error).split("\n\n")[0].split("\n    full_key")[0] or str(error.__cause__)
        for name, path in files.items():
            message = message.replace(str(merged / f"{name}.yaml"), str(path))
        if plugin := re.search(r"Could not find '(hydra/\w+)", message):
            raise hydra_keys.refused(plugin[1]) from error
        if missing := re.search(r"Could not find 'experiment/(\w+)/(\w+)'", message):
            message += f". Write {_choosing(*missing.groups())}."
        raise InputError(f"The config cannot be composed: {' '.join(message.split())}") from error


def _follow_hydra_keys(tree: Tree, hydra: Tree) -> Tree:
    """Turn what the files say under `hydra` into gdlab's keys in the tree. Returns their grid."""
    own, choices = tree.pop(HYDRA_NODE, None) or {}, hydra["runtime"]["choices"]
    grid = (hydra["sweeper"].get("params") or {}) | ((own.get("sweeper") or {}).pop("params", None) or {})
    if own.get("mode") == "MULTIRUN":  # Hydra's way to ask for the grid, which `gdlab sweep` runs
        del own["mode"]
    given = {key: value for key, value in flatten(own, "hydra.").items() if value != {}}
    given |= {
        group: choices[group] for group in ("hydra/launcher", "hydra/sweeper") if choices[group] != "basic"
    }
    for key, value in given.items():
        for name, setting in hydra_keys.equivalent(key, value).items():
            section, leaf = name.split(".")
            tree[section][leaf] = setting
    return grid


@lru_cache(maxsize=8)
def _compositions(files_digest: str) -> Compositions:
    """Kept from one call from Python to the next, since composing takes longer than a small sweep."""
    return {}


def _merely_named(group: str, node: Any, choice: str) -> Any:
    """The option that a file asks for by setting a key, which would relabel the run and choose nothing."""
    if not isinstance(node, dict):
        return node
    function = str(node.get("function"))
    if not is_built_in(function):
        return None
    name = "file" if group == "dataset" and "path" in node else node["name"]
    return None if name == choice or function.endswith(f":{name}") else name


def _choosing(group: str, name: str) -> str:
    return f"`- override /{group}: {name}` under `defaults:`"


def _interpolated(value: object) -> bool:
    return "${" in (text := repr(value)) or "'???'" in text


def _copy_path(tree: Tree, override: Override) -> tuple[Tree | None, str]:
    """The mapping that holds the key, copied so that other points keep theirs; None if it is no plain one."""
    *parents, leaf = override.key.split(".")
    for name in parents:
        if name not in tree and not override.prefix:
            return {}, leaf
        if not isinstance(tree.get(name), dict):
            return None, leaf
        tree[name] = dict(tree[name])
        tree = tree[name]
    return tree, leaf
