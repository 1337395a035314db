"""The settings of a leaderboard as the figures show them: a few in colour, the rest in grey."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from gdlab.analysis import looks
from gdlab.analysis.ranking import Board, Standing
from gdlab.records.colors import palette
from gdlab.report.figures.canvas import GREY

HUES = palette(looks.MOST_FEATURED)
"""More colours than these cannot be told apart."""


@dataclass(frozen=True, eq=False)
class Series:
    """One setting in a figure."""

    place: int
    """On the leaderboard; 0 where none is shown."""
    standing: Standing
    name: str
    family_name: str
    """The same without α."""
    color: str
    dashes: Any = "-"
    """Of its curve."""

    @property
    def featured(self) -> bool:
        return self.color != GREY

    @property
    def ending(self) -> str:
        return self.standing.typical.outcome.replace("_", " ")

    @property
    def label(self) -> str:
        return f"#{self.place} {self.name}" if self.place else self.name

    def badge(self, axes: Axes, x: float, y: float, level: int = 0) -> None:
        """Its place on a disc of its colour, so that colour is never the only clue. `level` raises it."""
        if not self.place:
            axes.plot(x, y, "o", color=self.color, markeredgecolor="white", markersize=7, zorder=6)
            return
        size = max(12, 4 + 4 * len(str(self.place)))
        raised = axes.transData + ScaledTranslation(0, level * size / 72, axes.figure.dpi_scale_trans)
        spot: dict[str, Any] = {"transform": raised, "zorder": 6 - self.place / 1e6, "clip_on": True}
        axes.plot(x, y, "o", color=self.color, markersize=size, markeredgecolor="white", **spot)
        axes.text(
            x,
            y,
            str(self.place),
            color="w",
            size=6.5,
            weight="bold",
            ha="center",
            va="center_baseline",
            **spot,
        )


def series_of(board: Board, colors: Mapping[Standing, str] | None = None) -> list[Series]:
    """Best first. `colors` are those of the whole experiment, if it has other boards."""
    colors, featured = colors or looks.colors([board]), set(looks.featured(board))
    found: list[Series] = []
    for standing, words in zip(board.standings, looks.short_labels(board), strict=True):
        family = _joined(words, "alpha") or _joined(board.labels.words(standing.shown), "alpha")
        color = colors[standing] if standing in featured else GREY
        found.append(Series(len(found) + 1, standing, _joined(words), family, color))
    return found


def families(all_series: Iterable[Series]) -> list[list[Series]]:
    """Groups that differ only in α, each best first."""
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        groups.setdefault(looks.family(series.standing), []).append(series)
    return list(groups.values())


def _joined(words: Mapping[str, str], without: str = "") -> str:
    return " ".join(word for key, word in words.items() if key != without)
