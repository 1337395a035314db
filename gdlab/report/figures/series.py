"""The settings of a leaderboard as the figures show them: a few in colour, the rest in grey."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from gdlab.analysis.ranking import Board, Standing
from gdlab.records.colors import palette
from gdlab.report.figures.canvas import GREY

HUES = palette(7)
"""More colours than these cannot be told apart."""
_STOPPING_KEYS = ("epochs", "checks_per_epoch", "patience", "tol")


@dataclass(frozen=True, eq=False)
class Series:
    """One setting in a figure."""

    place: int
    """On the leaderboard; 0 for a run that is shown alone."""
    standing: Standing
    name: str
    family_name: str
    """The same without α."""
    color: str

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
        size = 12 if self.place < 100 else 16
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


def series_of(board: Board) -> list[Series]:
    """Best first. The colours that the runs have in MLflow are kept if they tell all settings apart."""
    standings = board.standings
    colors = [standing.runs[0].color or GREY for standing in standings]
    if len(set(colors) & set(HUES)) < len(standings):
        hues = dict(zip(_most_telling(standings), HUES, strict=False))
        colors = [hues.get(index, GREY) for index in range(len(standings))]
    whole = [board.labels.words(standing.shown) for standing in standings]
    found = []
    for index, (words, short) in enumerate(zip(whole, _shortened(whole), strict=True)):
        family = _joined(short, "alpha") or _joined(words, "alpha")
        found.append(
            Series(index + 1, standings[index], _joined(short) or _joined(words), family, colors[index])
        )
    return found


def families(all_series: Iterable[Series]) -> list[list[Series]]:
    """Groups that differ only in α, each best first."""
    groups: dict[str, list[Series]] = {}
    for series in all_series:
        groups.setdefault(_family(series.standing), []).append(series)
    return list(groups.values())


def _shortened(labels: list[dict[str, str]]) -> list[dict[str, str]]:
    """Each label without the words that all share, and if possible without those on when to stop."""
    shared = set(labels[0].items()).intersection(*(words.items() for words in labels))
    short = [{key: word for key, word in words.items() if (key, word) not in shared} for words in labels]
    shorter = [{key: word for key, word in words.items() if key not in _STOPPING_KEYS} for words in short]
    return shorter if len(set(map(_joined, shorter))) == len(set(map(_joined, short))) else short


def _joined(words: Mapping[str, str], without: str = "") -> str:
    return " ".join(word for key, word in words.items() if key != without)


def _family(standing: Standing) -> str:
    return repr(sorted(item for item in standing.params.items() if item[0] not in ("alpha", "alpha_scale")))


def _most_telling(standings: list[Standing]) -> list[int]:
    """The best of each family, then the best of each way of falling short, then an even sample."""

    def firsts(kind: Callable[[Standing], Hashable]) -> list[int]:
        return sorted({kind(item): index for index, item in reversed(list(enumerate(standings)))}.values())

    fates = firsts(lambda standing: (standing.typical.outcome, standing.typical.cause))
    sample = range(0, len(standings), len(standings) // len(HUES) or 1)
    return sorted(list(dict.fromkeys([*firsts(_family), *fates, *sample]))[: len(HUES)])
