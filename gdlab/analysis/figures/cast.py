"""The settings of a board as the figures show them: a few in colour, the rest in grey."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass

from matplotlib.axes import Axes

from gdlab.analysis.figures.canvas import GREY
from gdlab.analysis.ranking import Board, Standing
from gdlab.tracking.colors import palette

HUES = palette(7)
"""More colours than these cannot be told apart."""


@dataclass(frozen=True, eq=False)
class Entrant:
    place: int
    standing: Standing
    words: tuple[str, ...]
    """Those of its label that set it apart."""
    color: str

    @property
    def featured(self) -> bool:
        return self.color != GREY

    @property
    def label(self) -> str:
        return " ".join([f"#{self.place}", *self.words] if self.words else [self.standing.label])

    def badge(self, axes: Axes, x: float, y: float) -> None:
        """Its place on a disc of its colour, so that colour is never the only clue."""
        size = 12 if self.place < 100 else 15
        axes.plot(x, y, "o", color=self.color, markersize=size, markeredgecolor="white", zorder=5)
        axes.text(
            x, y, str(self.place), color="white", size=6.5, weight="bold", ha="center", va="center_baseline",
            zorder=5, clip_on=True,
        )  # fmt: skip


def cast(board: Board, stored_colors: Mapping[str, str]) -> list[Entrant]:
    """Best first. `stored_colors` are MLflow's, by run id: they are kept where they tell all settings apart."""
    standings = board.standings
    colors = [stored_colors.get(standing.runs[0].id, GREY) for standing in standings]
    if len(set(colors) & set(HUES)) < len(standings):
        hues = dict(zip(_most_telling(standings), HUES, strict=False))
        colors = [hues.get(index, GREY) for index in range(len(standings))]
    labels = [standing.label.split() for standing in standings]
    shared = set(labels[0]).intersection(*labels)
    return [
        Entrant(place, standing, tuple(word for word in words if word not in shared), color)
        for place, (standing, words, color) in enumerate(zip(standings, labels, colors, strict=True), 1)
    ]


def families(entrants: Iterable[Entrant]) -> list[list[Entrant]]:
    """Groups that differ only in α, each best first."""
    groups: dict[str, list[Entrant]] = {}
    for entrant in entrants:
        groups.setdefault(_family(entrant.standing), []).append(entrant)
    return list(groups.values())


def _family(standing: Standing) -> str:
    return repr(sorted(item for item in standing.params.items() if item[0] not in ("alpha", "alpha_scale")))


def _most_telling(standings: list[Standing]) -> list[int]:
    """The best of each family, then the best of each way of falling short, then the next best."""

    def firsts(kind: Callable[[Standing], Hashable]) -> list[int]:
        return sorted({kind(item): index for index, item in reversed(list(enumerate(standings)))}.values())

    fates = firsts(lambda standing: (standing.typical.outcome, standing.typical.cause))
    return sorted(list(dict.fromkeys([*firsts(_family), *fates, *range(len(standings))]))[: len(HUES)])
