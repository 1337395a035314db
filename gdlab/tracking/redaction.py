"""Keep the passwords and tokens of URIs out of messages and logs."""

import re

_SECRETS = (
    # user:password@, also with an unescaped @ or / in the password, or a space if it cannot be a port
    re.compile(r"(://[^\s:/\[]*:)(?:\S*|(?!\d+\b)[^\n/@]*\S*)(?=@)"),
    # A web address with a lone name before the host: that is a token.
    re.compile(r"(https?://)[^\s:/]+(?=@[^@\s]*(?:\s|$))", re.IGNORECASE),
    re.compile(
        r"((?:[?&;]|%3B)[\w.-]*(?:password|passwd|pwd|token|secret|[_-]key|apikey|sig|signature|credential)(?:=|%3D))"
        r"[^\s&]+",
        re.IGNORECASE,
    ),
)


def redact(text: str) -> str:
    """The text, with `***` for each password and token in its URIs."""
    for secret in _SECRETS:
        text = secret.sub(r"\1***", text)
    return text
