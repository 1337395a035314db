"""The one number by which a figure shows each setting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.ranking import Spread


@dataclass(frozen=True)
class Score:
    """Epochs to converge or, where fewer than two settings have them, the final gap."""

    measure: str
    name: str
    extent: tuple[float, float]

    @classmethod
    def of(cls, entrants: Sequence[Entrant]) -> Self | None:
        has_gap = any("final/gap" in entrant.standing.runs[0].metrics for entrant in entrants)
        names = {"epochs": "epochs to converge", "gap": "final gap" if has_gap else "final gradient norm"}
        for measure, name in names.items():
            spreads = [spread for entrant in entrants if (spread := _spread(entrant, measure))]
            if len(spreads) > 1:
                values = [value for spread in spreads for value in (spread.low, spread.high)]
                positive = [value for value in values if value > 1e-40] or [1.0]
                return cls(measure, name, (min(positive), max(positive)))
        return None

    def __call__(self, entrant: Entrant) -> Spread | None:
        return _spread(entrant, self.measure)

    @property
    def floor(self) -> float:
        """Where a score of 0 is drawn, which a logarithmic scale has no place for."""
        return self.extent[0]

    @property
    def explanation(self) -> str:
        if self.measure == "epochs":
            return "Medians over seeds, of the settings for which most seeds converged."
        return f"Too few settings converged to compare their epochs, so this is the median {self.name}."


def _spread(entrant: Entrant, measure: str) -> Spread | None:
    """None unless most seeds have the measure: a lucky one must not stand for its setting."""
    standing = entrant.standing
    having = standing.converged if measure == "epochs" else len(standing.runs) - standing.broken
    return standing.spread(measure) if 2 * having > len(standing.runs) else None
