"""Hydra's override syntax, with `logspace`, exact ranges, and names that need no second layer of quotes."""

import csv
import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from gdlab.errors import InputError

MOST_POINTS = 1_000_000

_TEXT_KEYS = re.compile(
    r"dataset\.(path|target|sheet|separator|decimal)|tracking\.(uri|experiment)|parallel\.address|\w+\.function"
)
_LIST_KEYS = re.compile(r"dataset\.(features|exclude|categorical|na_values)")
_HYDRA_SYNTAX = re.compile(r"""['"].*['"]|choice\(.*\)|null|.*\$\{.*""", re.DOTALL)
_SEPARATING_COMMA = re.compile(r",(?! )(?![^(]*\))(?![^\[]*\])")
_BARE_WORD = re.compile(
    r"(?!(?:true|false|null|inf|nan)$)[A-Za-z_./][\w./:-]*(?<!\d)", re.ASCII | re.IGNORECASE
)


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool = False
    whole: bool = False


@dataclass(frozen=True)
class Override:
    """A key with its value, the values that it sweeps over, or the interval in which to search."""

    key: str
    values: Sequence[Any] | Interval | types.Glob
    prefix: str = ""
    """`+`, `++` or `~`."""
    from_grid: bool = False
    """Whether it comes from an experiment's grid, which the command line wins over."""
    globbed: bool = False

    @property
    def choices(self) -> Sequence[Any]:
        if not isinstance(self.values, Sequence):
            raise InputError(
                f"{self.key} is given an interval, which only `gdlab tune` can search."
                " Use logspace(low,high,count) or a list."
            )
        return self.values

    @property
    def swept(self) -> bool:
        return not isinstance(self.values, Sequence) or len(self.values) > 1

    def text(self, value: Any) -> str:
        """As Hydra reads it."""
        if self.prefix == "~" and value is None:
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={spelled(value)}"


@lru_cache(maxsize=4096)
def parse(text: str) -> Override:
    head, equals, value = text.partition("=")
    key = head.lstrip("+~")
    prefix = head.removesuffix(key)
    if key.startswith("tracking.tags."):
        prefix = prefix or "++"
    if not equals and prefix != "~":
        raise InputError(f"Expected KEY=VALUE, as in alpha=0.1, not '{text}'.")
    if key.startswith("tracking.tags.") and prefix != "~" and not _HYDRA_SYNTAX.fullmatch(value):
        return Override(key, [value], prefix)
    if equals and _TEXT_KEYS.fullmatch(key) and not _HYDRA_SYNTAX.fullmatch(value):
        return Override(key, _names(key, value), prefix)
    try:
        parsed = _parser().parse_override(text)
    except HydraException as error:
        if _LIST_KEYS.fullmatch(key):
            return Override(key, [_list_of_names(value)], prefix)
        if key == "dataset.positive" and not _HYDRA_SYNTAX.fullmatch(value):
            return Override(key, _names(key, value), prefix)
        cause = re.sub(r"^\w+ while evaluating '.*?\)': ", "", str(error).partition("\n")[0]).rstrip(".")
        hint = _quoting_hint(head, value)
        raise InputError(f"Cannot read '{text}': {cause or 'unexpected character'}.{hint}") from error
    return Override(key, _values(text, parsed), prefix)


def takes_text(key: str) -> bool:
    return bool(
        _TEXT_KEYS.fullmatch(key) or _LIST_KEYS.fullmatch(key) or re.match(r"tracking\.|\w+\.name$", key)
    )


def spelled(value: Any) -> str:
    if isinstance(value, str):
        return (
            value
            if _BARE_WORD.fullmatch(value)
            else types.QuotedString(value, types.Quote.double).with_quotes()
        )
    if isinstance(value, list):
        return f"[{','.join(map(spelled, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spelled(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value).lower()


def as_sweep(key: str, value: Any) -> str:
    """A grid's YAML value in sweep syntax. A list gives its items, unless the key itself takes a list."""
    if not isinstance(value, list):
        return value if isinstance(value, str) else spelled(value)
    takes_list = (key == "init" or _LIST_KEYS.fullmatch(key)) and not any(
        isinstance(item, list) for item in value
    )
    return spelled(value) if takes_list or not value else f"choice({spelled(value)[1:-1]})"


def validate_size(points: int) -> None:
    if points > MOST_POINTS:
        raise InputError(
            f"The grid has {points:,} points; the limit is {MOST_POINTS:,}. Narrow it, or use `gdlab tune`."
        )


def _quoting_hint(head: str, value: str) -> str:
    """Nothing for a list, a call or the like, where the mistake lies elsewhere."""
    if not re.fullmatch(r"[+~]*[\w./@-]+", head) or re.match(r"""[\[{'"]|\w+\(|.*\$\{|$""", value):
        return ""
    return f" If the value is text, write {shlex.quote(f'{head}={spelled(value)}')}."


def _names(key: str, value: str) -> list[str]:
    """Text as typed. A comma separates values, unless it is plainly part of one."""
    parts = _SEPARATING_COMMA.split(value)
    whole = (
        len(parts) == 1
        or not all(parts)
        or key == "tracking.uri"
        or (key == "dataset.path" and Path(value).exists())
    )
    return [value] if whole else parts


def _list_of_names(value: str) -> list[str]:
    if not (value.startswith("[") and value.endswith("]")):
        return [value]
    quote = "'" if re.search(r"[\[,]\s*'", value) else '"'
    return [name.strip() for name in next(csv.reader([value[1:-1]], quotechar=quote, skipinitialspace=True))]


def _values(text: str, parsed: types.Override) -> Sequence[Any] | Interval | types.Glob:
    value: Any = parsed.value()
    if isinstance(value, types.IntervalSweep):
        low, high = cast(tuple[float, float], (value.start, value.end))
        if not low < high or ("log" in value.tags and low <= 0):
            raise InputError(f"'{text}' must run from low to high, and from above 0 on a log scale.")
        return Interval(low, high, "log" in value.tags, whole=isinstance(low, int))
    if isinstance(value, types.Glob):
        return value
    if isinstance(value, types.ChoiceSweep):
        return [types.Override._convert_value(item) for item in value.list]
    return [value]


def _range(start: int | float, stop: int | float | None = None, step: int | float = 1) -> types.ChoiceSweep:
    """In decimals: Hydra's own floats drift, and may take in the stop value."""
    start, stop = (0, start) if stop is None else (start, stop)
    first, end, stride = (Decimal(str(bound)) for bound in (start, stop, step))
    finite = stride and all(bound.is_finite() for bound in (first, end, stride))
    if (count := math.ceil((end - first) / stride) if finite else 0) < 1:
        raise ValueError("it holds no values")
    validate_size(count)
    kind = int if isinstance(start, int) and isinstance(step, int) else float
    return types.ChoiceSweep(list=[kind(first + index * stride) for index in range(count)])


def _logspace(low: int | float, high: int | float, count: int) -> types.ChoiceSweep:
    if not (0 < low < math.inf and 0 < high < math.inf and count > 0):
        raise ValueError("logspace(low,high,count) takes positive numbers, as in logspace(1e-3,1,10)")
    validate_size(count)
    values = (low * (high / low) ** (index / max(count - 1, 1)) for index in range(count))
    return types.ChoiceSweep(list=[float(f"{value:.12g}") for value in values])


@cache
def _parser() -> OverridesParser:
    parser = OverridesParser.create()
    del parser.functions.definitions["range"]
    parser.functions.register("range", _range)
    parser.functions.register("logspace", _logspace)
    return parser
