"""A run's `result.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import orjson

from gdlab.errors import InputError
from gdlab.records.names import RESULT_FILE

if TYPE_CHECKING:
    from gdlab.core.types import Floats

FORMAT, WIDE_FORMAT = 2, 3
"""Only wide runs get format 3, so that an older gdlab still reads experiments without them."""
_SCORES = {"r2": "R²", "rmse": "RMSE", "accuracy": "accuracy", "auc": "AUC", "deviance": "deviance"}
MOST_THETAS = 32
"""How many of θ's values get a metric and a column of the history."""


@dataclass(frozen=True)
class Record:
    """The content of `result.json`. θ is in the data's units; what does not apply is None."""

    outcome: str
    config: dict[str, Any]
    features: Sequence[str]
    alpha: float
    run_id: str | None = None
    reused: bool = False
    theta: "list[float] | Floats | None" = None
    theta_normalized: list[float] | None = None
    optimum_theta: list[float] | None = None
    wide: dict[str, Any] | None = None
    """On wide sparse data, in place of those three: θ's `size`, its `nonzeros`, its `largest` values, and
    the `artifact` that holds all, which `gdlab.load_run` reads. The features are then only the history's."""
    theta_error: float | None = None
    cost: float | None = None
    optimum_cost: float | None = None
    val_cost: float | None = None
    scores: dict[str, float] | None = None
    """R² and RMSE, accuracy and AUC, or the deviance; with `val_` in front, on the held-out rows."""
    gap: float | None = None
    gradient_norm: float | None = None
    epochs: float | None = None
    updates: int | None = None
    seconds: float | None = None
    convergence: dict[str, float] | None = None
    decades: dict[str, float] | None = None
    """The epochs to each decade of the gap."""
    verdict: str = ""
    diagnosis: str | None = None
    fix: dict[str, Any] | None = None
    traceback: str | None = None
    checks_digest: str | None = None
    preprocessing: dict[str, Any] | None = None
    data: dict[str, Any] | None = None
    code: dict[str, str] | None = None
    versions: dict[str, str] | None = None
    git_commit: str | None = None
    format: int = FORMAT

    def to_json(self) -> bytes:
        left_out = ("run_id", "reused") if self.wide else ("run_id", "reused", "wide")
        content = {key: value for key, value in vars(self).items() if key not in left_out}
        return orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def from_json(cls, content: bytes, source: str = RESULT_FILE) -> Self:
        try:
            values = orjson.loads(content)
            validate_format(values["format"], source)
            for name in ("config", "preprocessing", "data", "code", "versions", "wide"):
                if not isinstance(values.get(name) or (None if name == "config" else {}), dict):
                    raise TypeError(f"its '{name}' is not a mapping")
            record = cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})
        except (orjson.JSONDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{source} is damaged or is not a result of gdlab's ({error}).") from error
        if record.format == 1:  # It holds a digest of the solver's source.
            return replace(record, code={**(record.code or {}), "solver": "numerics 1"})
        return record


def validate_format(number: object, source: str, kind: str = "record", newest: int = WIDE_FORMAT) -> int:
    if str(number) not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{source} has {kind} format {number}; this gdlab reads up to format {newest}. Upgrade gdlab."
        )
    return int(str(number))


def verdict(outcome: str, tol: float, epochs: float) -> str:
    """`epochs` are those to converge or, for any other outcome, those that were run."""
    count = f"{epochs:,.10g}" if epochs == int(epochs) else f"{epochs:,.2f}"
    duration = f"{count} epoch{'' if epochs == 1 else 's'}"
    if outcome == "converged":
        return f"Converged in {duration}."
    if outcome == "diverged":
        return f"Diverged within {duration}."
    return f"Not converged after {duration}." if tol else f"Ran its {duration}."


def scores_text(scores: Mapping[str, float] | None) -> list[str]:
    """A line for the training rows, and one for the held-out rows."""
    lines = []
    for prefix, opening in (("", ""), ("val_", "held out: ")):
        own = [
            f"{word} = {scores[prefix + name]:.6g}"
            for name, word in _SCORES.items()
            if scores and prefix + name in scores
        ]
        lines += [opening + ", ".join(own)] if own else []
    return lines
