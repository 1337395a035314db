"""Short descriptions of settings, which tell apart those that are shown together."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from gdlab.core.descent.settings import DEFAULTS
from gdlab.plugins import code
from gdlab.records.identity import Params

_USUAL = {key: DEFAULTS[key] for key in ("shuffle", "init", "l2", "average", "engine")} | {
    "schedule.name": "constant",
    "schedule.warmup": 0,
    "dataset.normalize": True,
    "dataset.ddof": 0,
    "dataset.intercept": True,
    "dataset.degree": 1,
}
"""A label names these keys whenever they have another value, and other keys if they vary."""
_ALWAYS_NAMED = ("optimizer.name", "batch_size", "alpha")


def as_shown(params: Params, alpha: float, noisy: bool) -> dict[str, Any]:
    """The setting's keys, with α and the batch size as they turned out, unless each seed has its own α."""
    shown = {key: value for key, value in params.items() if key not in ("seed", "alpha_scale")}
    scale = params.get("alpha_scale", 1)
    if params.get("alpha") == "auto" and params.get("init") == "random":
        shown["alpha"] = "auto" if scale == 1 else f"{_text(scale, 4)}×auto"
    else:
        shown["alpha"] = alpha
    return shown if noisy else shown | {"batch_size": "full"}


class Labeller:
    """For settings that are shown together, each given by `as_shown`."""

    def __init__(self, settings: Sequence[Params]) -> None:
        seen: dict[tuple[str, Any], list[Any]] = {}
        for setting in settings:
            for key, value in setting.items():
                # One rule's `eps` is not compared with another's, nor one dataset's `path`.
                group, _, leaf = key.partition(".")
                own = leaf == "function" or (group in ("optimizer", "dataset") and leaf != "name")
                seen.setdefault((key, setting.get(f"{group}.name") if own else None), []).append(value)
        rules = Counter(setting.get("optimizer.name") for setting in settings)
        differing = {
            key: values
            for (key, owner), values in seen.items()
            if len(set(map(repr, values))) > 1
            or (key.startswith("optimizer.") and len(values) < rules[owner])
        }
        self.varying = sorted(differing, key=_column_order)
        self._digits = {key: _digits_to_tell_apart(values) for key, values in differing.items()}

    def text(self, setting: Params, key: str) -> str:
        return _text(setting.get(key, ""), self._digits.get(key, 4))

    def words(self, setting: Params) -> dict[str, str]:
        """By the key that each describes."""
        usual = _USUAL | _defaults("optimizer", setting.get("optimizer.function"))
        usual |= _defaults("schedule", setting.get("schedule.function"))
        words = {"optimizer.name": self.text(setting, "optimizer.name")}
        if "dataset.name" in setting:
            words["batch_size"] = f"batch={self.text(setting, 'batch_size')}"
        words["alpha"] = f"α={self.text(setting, 'alpha')}"
        for key, value in setting.items():
            named = value != usual[key] if key in usual else key in self.varying
            if named and key not in _ALWAYS_NAMED:
                text = self.text(setting, key)
                words[key] = text if key.endswith(".name") else f"{key.rpartition('.')[2]}={text}"
        return words

    def label(self, setting: Params) -> str:
        return " ".join(self.words(setting).values())[:200]


@cache
def _defaults(group: str, reference: str | None) -> dict[str, Any]:
    if reference is None or not code.is_built_in(reference):
        return {}
    return {f"{group}.{name}": default for name, default in code.signature(code.load(reference).function)}


def _digits_to_tell_apart(values: Iterable[Any]) -> int:
    numbers = {float(f"{value:.14g}") for value in values if isinstance(value, float)}  # 3 × 0.1 is 0.3.
    return next(n for n in range(4, 18) if len({_text(value, n) for value in numbers}) == len(numbers))


def _text(value: Any, digits: int) -> str:
    if isinstance(value, float):
        short = f"{value:.7g}"  # A number that someone has typed is shown whole.
        return short if float(short) == value else f"{value:.{digits}g}"
    if isinstance(value, list) and len(value) > 6:  # Such as an earlier run's θ
        return f"[{','.join(_text(item, 4) for item in value[:3])},…]"
    if isinstance(value, list):
        return f"[{','.join(_text(item, 12) for item in value)}]"
    if isinstance(value, str):
        return value
    return "null" if value is None else str(value).lower()


def _column_order(key: str) -> tuple[int, str]:
    first = ("dataset.name", "optimizer.name", "batch_size", "alpha", "alpha_scale", "schedule.name")
    return (first.index(key) if key in first else len(first)), key


def subject_name(params: Params) -> str:
    """What the dataset, its file or the plain function is called."""
    if params.get("dataset.path") and params.get("dataset.name") == "file":
        return Path(Path(str(params["dataset.path"])).name.removesuffix(".gz")).stem
    return str(params.get("dataset.name") or params.get("objective.name") or params.get("objective"))
