"""α against batch size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, to_rgba
from matplotlib.patches import Rectangle

from gdlab.analysis.leaderboard import CAUSES
from gdlab.report.figures.canvas import FAINT, INK, MUTED, Chart, panels, styled
from gdlab.report.figures.scales import log_locator, number, ticks
from gdlab.report.figures.score import Score
from gdlab.report.figures.series import Series

_SHADES = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.05, 0.9, 128)))
_MARKS = {"not converged": "○", "diverged": "×", "failed": "!"}
_MOST_LABELS = 12


@dataclass(frozen=True)
class _Grid:
    """The best setting for each α and batch size."""

    cells: dict[tuple[float, int], Series]
    alphas: list[float]
    batches: list[int]

    @property
    def roomy(self) -> bool:
        """Whether a cell has room for a number or a few words."""
        return max(len(self.alphas), len(self.batches)) <= _MOST_LABELS


@styled()
def heat_map_chart(all_series: Sequence[Series]) -> Chart | None:
    """For the leader's optimizer."""
    rule = all_series[0].standing.params.get("optimizer.name")
    all_series = [series for series in all_series if series.standing.params.get("optimizer.name") == rule]
    scaled = all(series.standing.params.get("alpha") == "auto" for series in all_series)
    grid = _grid(all_series, scaled)
    score = Score.of(list(grid.cells.values()))
    if not score or not 1 < len(grid.alphas) < len(grid.cells):  # Some α must have two batch sizes.
        return None

    figure, (axes,) = panels(height=min(1.5 + 0.42 * len(grid.batches), 6), right=1.35)
    norm = LogNorm(score.floor, max(score.extent[1], 1.01 * score.floor))
    _draw_cells(axes, grid, score, norm)
    sizes = {batch: str(item.standing.params.get("batch_size")) for (_, batch), item in grid.cells.items()}
    _name_cells(axes.xaxis, [number(alpha, 2) for alpha in grid.alphas])
    _name_cells(axes.yaxis, [sizes[batch] for batch in grid.batches])
    axes.set(xlabel="α, as a multiple of auto" if scaled else "α", ylabel="batch size", frame_on=False)
    axes.grid(False)
    bar = figure.colorbar(ScalarMappable(norm, _SHADES), cax=axes.inset_axes((1.025, 0, 0.02, 1)))
    bar.ax.spines[:].set_visible(False)
    ticks(bar.ax.yaxis, score.name, log_locator(*score.extent))

    marked = {series.ending for series in grid.cells.values() if not grid.roomy and not score(series)}
    caption = [score.explanation, "Darker is better, and the best is outlined."]
    caption += [f"{mark} marks “{ending}”." for ending, mark in _MARKS.items() if ending in marked]
    caption += ["A cell with several settings shows its best."] if len(grid.cells) < len(all_series) else []
    return Chart("heat-map", f"α and batch size for {rule}", " ".join(caption), figure)


def _grid(all_series: Sequence[Series], scaled: bool) -> _Grid:
    cells: dict[tuple[float, int], Series] = {}
    for series in all_series:
        standing = series.standing
        alpha = standing.params["alpha_scale"] if scaled else standing.alpha
        cells.setdefault((alpha, standing.batch_size), series)
    return _Grid(cells, sorted({alpha for alpha, _ in cells}), sorted({batch for _, batch in cells}))


def _draw_cells(axes: Axes, grid: _Grid, score: Score, norm: LogNorm) -> None:
    colors = np.ones((len(grid.batches), len(grid.alphas), 4))
    write = partial(axes.text, ha="center", va="center")
    for rank, ((alpha, batch), series) in enumerate(grid.cells.items()):
        x, y = grid.alphas.index(alpha), grid.batches.index(batch)
        if not (spread := score(series)):
            colors[y, x] = to_rgba(FAINT)
            text = fill(_reason(series), 8, break_long_words=False) if grid.roomy else _MARKS[series.ending]
            write(x, y, text, color=MUTED, size=6.5)
            continue
        shade = float(norm(max(spread.median, score.floor)))
        colors[y, x] = _SHADES(shade)
        if grid.roomy:
            write(x, y, number(spread.median, 2), color="white" if shade < 0.5 else INK, size=8)
        if rank == 0:
            axes.add_patch(Rectangle((x - 0.42, y - 0.38), 0.84, 0.76, fill=False, color="white", lw=1.2))
    edges = (np.arange(len(values) + 1) - 0.5 for values in (grid.alphas, grid.batches))
    axes.pcolormesh(*edges, colors, edgecolor="white", linewidth=1.5 if grid.roomy else 0.2, zorder=0)


def _name_cells(axis: Axis, labels: list[str]) -> None:
    step = math.ceil(len(labels) / _MOST_LABELS)
    axis.set_ticks(range(0, len(labels), step), labels[::step])


def _reason(series: Series) -> str:
    run = series.standing.typical
    return CAUSES.get(run.cause or "", "not converged") if run.outcome == "not_converged" else run.outcome
