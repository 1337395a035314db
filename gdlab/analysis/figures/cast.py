"""The settings of a board as the figures show them: a few in colour, the rest in grey."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from gdlab.analysis.figures.canvas import GREY
from gdlab.analysis.ranking import Board, Standing
from gdlab.tracking.colors import palette

HUES = palette(7)
"""More colours than these cannot be told apart."""
_STOPPING_WORDS = ("epochs=", "checks_per_epoch=", "patience=", "tol=")


@dataclass(frozen=True, eq=False)
class Entrant:
    place: int
    """On the leaderboard; 0 for a run that is shown alone."""
    standing: Standing
    words: tuple[str, ...]
    """Those of its label that set it apart."""
    color: str

    @property
    def featured(self) -> bool:
        return self.color != GREY

    @property
    def fate(self) -> str:
        return self.standing.typical.outcome.replace("_", " ")

    @property
    def label(self) -> str:
        words = " ".join(self.words) or self.standing.label
        return f"#{self.place} {words}" if self.place else words

    @property
    def family_label(self) -> str:
        def without_alpha(words: Iterable[str]) -> str:
            return " ".join(word for word in words if not word.startswith("α="))

        return without_alpha(self.words) or without_alpha(self.standing.label.split())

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


def cast(board: Board, stored_colors: Mapping[str, str]) -> list[Entrant]:
    """Best first. MLflow's `stored_colors`, by run id, are kept if they tell all settings apart."""
    standings = board.standings
    colors = [stored_colors.get(standing.runs[0].id, GREY) for standing in standings]
    if len(set(colors) & set(HUES)) < len(standings):
        hues = dict(zip(_most_telling(standings), HUES, strict=False))
        colors = [hues.get(index, GREY) for index in range(len(standings))]
    return [
        Entrant(place, *parts)
        for place, parts in enumerate(zip(standings, _short(standings), colors, strict=True), 1)
    ]


def families(entrants: Iterable[Entrant]) -> list[list[Entrant]]:
    """Groups that differ only in α, each best first."""
    groups: dict[str, list[Entrant]] = {}
    for entrant in entrants:
        groups.setdefault(_family(entrant.standing), []).append(entrant)
    return list(groups.values())


def _short(standings: list[Standing]) -> list[tuple[str, ...]]:
    """Each label without the words that all share, and if possible without those on when to stop."""
    labels = [standing.label.split() for standing in standings]
    shared = set(labels[0]).intersection(*labels)
    short = [tuple(word for word in words if word not in shared) for words in labels]
    shorter = [tuple(word for word in words if not word.startswith(_STOPPING_WORDS)) for words in short]
    return shorter if len(set(shorter)) == len(set(short)) else short


def _family(standing: Standing) -> str:
    return repr(sorted(item for item in standing.params.items() if item[0] not in ("alpha", "alpha_scale")))


def _most_telling(standings: list[Standing]) -> list[int]:
    """The best of each family, then the best of each way of falling short, then an even sample."""

    def firsts(kind: Callable[[Standing], Hashable]) -> list[int]:
        return sorted({kind(item): index for index, item in reversed(list(enumerate(standings)))}.values())

    fates = firsts(lambda standing: (standing.typical.outcome, standing.typical.cause))
    sample = range(0, len(standings), len(standings) // len(HUES) or 1)
    return sorted(list(dict.fromkeys([*firsts(_family), *fates, *sample]))[: len(HUES)])
