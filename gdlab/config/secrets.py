"""Take the values that the environment passed to the user's code out of text, however it spells them."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from os.path import commonprefix
from urllib.parse import quote, quote_plus

Secrets = Mapping[str, str]
"""Texts, each with what to write in its place."""

_SHORTEST = 6
_TELLING = 48
"""This much of a secret's start marks it, since messages cut long values short."""

_met: dict[str, str] = {}


def remember(secrets: Secrets) -> None:
    """For messages that no one config stands behind, such as the error that ends a command."""
    _met.update(secrets)


def forget() -> None:
    _met.clear()


def scrub(text: str, secrets: Secrets = _met) -> str:
    """By default, of all that are remembered."""
    forms = {form: stand_in for secret, stand_in in secrets.items() for form in _spellings(secret)}
    if not forms:
        return text
    starts, parts, done = re.compile("|".join(re.escape(form[:_TELLING]) for form in forms)), [], 0
    while found := starts.search(text, done):
        at = found.start()
        length, stand_in = max(
            (len(commonprefix([form, text[at : at + len(form)]])), stand_in)  # noqa: RUF071 - no paths
            for form, stand_in in forms.items()
            if text.startswith(form[:_TELLING], at)
        )
        parts += [text[done:at], stand_in]
        done = at + length
    return "".join([*parts, text[done:]])


@lru_cache(maxsize=256)
def _spellings(secret: str) -> frozenset[str]:
    plain = {secret, secret.strip(), secret.strip().strip("'\""), *map(str.strip, secret.splitlines())}
    forms = {text for text in plain if len(text) >= _SHORTEST}
    for _ in range(2):  # An error's text may be quoted by another.
        forms |= {escaped for text in forms for escaped in _escaped(text)}
    return frozenset(forms)


def _escaped(text: str) -> list[str]:
    """As Python, JSON and URLs write it."""
    raw = text.encode(errors="surrogateescape")
    literals = [
        repr(text),
        ascii(text),
        repr(raw)[1:],
        json.dumps(text),
        json.dumps(text, ensure_ascii=False),
    ]
    among_both_quotes = repr(f'{text}"')[1:-2]
    return [
        *(each[1:-1] for each in literals),
        among_both_quotes,
        quote(raw),
        quote(raw, ""),
        quote_plus(raw),
    ]
