"""Matching and listing the names of columns and levels."""

import unicodedata
from collections.abc import Iterable, Sequence


def fold(name: str) -> str:
    """What is left of a name when letter case, spacing and the spelling of a number are ignored."""
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")
    try:
        return text if "_" in text else repr(float(text))
    except ValueError:
        return text


class Index:
    """Finds a name as it is written, or else in another spelling that fits only one."""

    def __init__(self, names: Sequence[str]) -> None:
        self._exact = {name: position for position, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}
        for position, key in enumerate(map(self._key, names)):
            self._folded[key] = None if key in self._folded else position

    def find(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._folded.get(self._key(name))

    @staticmethod
    def _key(name: str) -> str:
        # A header may or may not be written as a comment.
        return fold(name.lstrip("#% ") or name)


def distinct(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with _2, _3, … after those that repeat."""
    written = set(names)
    taken: dict[str, None] = {}
    for name in names:
        free, count = name, 1
        while free in taken or (count > 1 and free in written):
            count += 1
            free = f"{name}_{count}"
        taken[free] = None
    return tuple(taken)


def numbered(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(names: Iterable[str], most: int = 12) -> str:
    items = names if isinstance(names, Sequence) else list(names)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
