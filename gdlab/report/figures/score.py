"""The one number by which a figure shows each setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gdlab.analysis.ranking import Spread
from gdlab.report.figures.series import Series


@dataclass(frozen=True)
class Score:
    """Epochs to converge or, where fewer than two settings have them, the final gap."""

    measure: str
    name: str
    extent: tuple[float, float]

    @classmethod
    def of(cls, all_series: Sequence[Series]) -> Self | None:
        has_gap = any(series.standing.has_gap for series in all_series)
        names = {"epochs": "epochs to converge", "gap": "final gap" if has_gap else "final gradient norm"}
        for measure, name in names.items():
            spreads = [spread for series in all_series if (spread := _spread(series, measure))]
            if len(spreads) > 1:
                values = [value for spread in spreads for value in (spread.low, spread.high)]
                positive = [value for value in values if value > 1e-40] or [1.0]
                return cls(measure, name, (min(positive), max(positive)))
        return None

    def __call__(self, series: Series) -> Spread | None:
        return _spread(series, self.measure)

    @property
    def floor(self) -> float:
        """A score of 0 is drawn at this height, since a logarithmic scale has no 0."""
        return self.extent[0]

    @property
    def explanation(self) -> str:
        if self.measure == "epochs":
            return "Medians over seeds, of the settings for which most seeds converged."
        return f"Too few settings converged to compare their epochs, so this is the median {self.name}."


def _spread(series: Series, measure: str) -> Spread | None:
    """None unless most seeds have the measure: a lucky one must not stand for its setting."""
    standing = series.standing
    having = standing.converged if measure == "epochs" else len(standing.runs) - standing.broken
    return standing.spread(measure) if 2 * having > len(standing.runs) else None
