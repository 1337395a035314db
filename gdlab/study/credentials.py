"""Recognise passwords and keys by their usual names and forms, so that they stay out of an export."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from gdlab.config.environment import OWN_KEYS
from gdlab.config.run_config import foreign_code
from gdlab.config.secrets import Secrets, scrub
from gdlab.tracking import redact

_WORD = (
    r"(?i:pass(?:word|wd|phrase)|(?:db|pg|sql|user)_?(?:pass|pwd)|secret|token|credentials?|auth"
    r"|(?:api|access|private|secret)[_-]?key)"
)
_NAME = re.compile(rf".*{_WORD}")
_FILE_NAME = re.compile(
    rf"(?:.*[\W_])?{_WORD}s?(?:[\W_].*)?|.*\.(?:env|pem|key|p12|pfx)|env|_netrc|id_(?:rsa|ecdsa|ed25519)"
)
_KEY = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\bBearer [\w.~+/=-]{12}"
    r"|\b(?:AKIA|gh[pos]_|hf_|sk-|xox[bp]-)[A-Za-z\d-]{16}"
)
_LITERAL = r"""\s*[rb]?["'][^\s"'{]{6,}["']"""
_IN_CODE = re.compile(
    rf"""{_KEY}|{_WORD}["'\]]* *(?:: *\w+ *=|[=:]){_LITERAL}|get(?:env)?\(["']\w*{_WORD}["'],{_LITERAL}"""
)
_IN_SETTINGS = re.compile(rf"""{_KEY}|{_WORD}["']? *[=:] *["']?[^\s"'$]{{6}}""")
_PLACEHOLDER = re.compile(r"\$?\{[\w.:\[\]'\"]*\}|%s")
_VARIABLE = re.compile(r"\$\{oc\.env:(\w+)(,.*)?\}")
_SCANNED_BYTES = 2**20


def known_secrets(tracking_uri: str) -> Secrets:
    """The values of this environment's variables that are named like secrets, and the store's password."""
    values = [value for name, value in os.environ.items() if _NAME.fullmatch(name) or name.endswith("_KEY")]
    return dict.fromkeys([*values, unquote(urlsplit(tracking_uri).password or "")], "***")


def is_kept_for_secrets(path: Path) -> bool:
    """Whether it is hidden, like `.env` and `~/.aws/config`, or named like `api_key.txt`."""
    own = [part for part in Path(os.path.relpath(path)).parts if part != ".."]
    return any(part.startswith(".") for part in own) or any(map(_FILE_NAME.fullmatch, own[-2:]))


def line_with_secret(path: Path, known: Secrets, *, is_table: bool) -> int | None:
    """Its number. A table's cells may look like anything, so there only the known secrets count."""
    with path.open("rb") as file:
        text = file.read(_SCANNED_BYTES).decode(errors="replace")
    pattern = None if is_table else _IN_CODE if path.suffix == ".py" else _IN_SETTINGS
    lines = text.split("\n") if _has_secret(text, known, pattern) else []
    return next((number for number, line in enumerate(lines, 1) if _has_secret(line, known, pattern)), None)


def without_secrets(config: Mapping[str, Any], known: Secrets) -> tuple[dict[str, Any], set[str]]:
    """The config, with a variable for each secret that it spells out for the user's code; and their names."""
    variables = set()

    def cleaned(value: Any, keys: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {key: cleaned(item, (*keys, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [cleaned(item, (*keys, str(at))) for at, item in enumerate(value)]
        if not isinstance(value, str) or not value:
            return value
        variable = re.sub(r"\W", "_", "_".join(keys)).upper()
        if taken := _VARIABLE.fullmatch(value):
            variable, default = taken.groups()
            if not default:
                return value
        if any(map(_NAME.fullmatch, (*keys, variable))) or _has_secret(value, known, _IN_SETTINGS):
            variables.add(variable)
            return f"${{oc.env:{variable}}}"
        return value

    own = {
        group: {key: item if key in OWN_KEYS else cleaned(item, (group, key)) for key, item in node.items()}
        for group, node in config.items()
        if foreign_code({group: node})
    }
    return {**config, **own}, variables


def _has_secret(text: str, known: Secrets, pattern: re.Pattern[str] | None) -> bool:
    if scrub(text, known) != text:
        return True
    if pattern is None:
        return False
    # An address into which code fills the password holds none.
    addresses = re.sub("[\"']", "\n", _PLACEHOLDER.sub("***", text))
    return bool(pattern.search(text)) or redact(addresses) != addresses
