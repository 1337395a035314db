"""The Markdown that MLflow shows at the top of a run's page."""

import re

from gdlab.records.entry import ID_DIGITS
from gdlab.records.names import THETA_FILE
from gdlab.records.record import WIDE_FORMAT
from gdlab.records.run import Run
from gdlab.records.theta_table import whole_theta_call

# Markup, the underscores that can start an emphasis, and what would turn an address into a link
_ACTIVE = re.compile(
    r"[\\`*\[\]<>&~|$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|^[-#+]", re.IGNORECASE
)


def description(run: Run) -> str:
    short = run.id[:ID_DIGITS]
    commands = f"`gdlab reproduce {short}` runs it again and checks the result."
    if run.outcome != "failed":
        commands += f" `gdlab report {short}` draws its figures."
    if run.outcome != "failed" and run.format == WIDE_FORMAT:
        commands += f" θ is in the artifact `{THETA_FILE}`: `{whole_theta_call(run.id)}` reads it."
    verdict = f"**{run.verdict}** {as_markdown(run.diagnosis or '')}".strip()
    return f"{verdict}\n\n{commands}"


def as_markdown(text: str) -> str:
    """Text that stays text, on one line. MLflow would show the backslash of Markdown's own escapes."""
    return _ACTIVE.sub(lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
