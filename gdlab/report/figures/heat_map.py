"""α against batch size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from textwrap import fill
from typing import TypeVar

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gdlab.analysis.leaderboard import CAUSES
from gdlab.report.figures.canvas import FAINT, GREY, INK, MOST_SHAPES, MUTED, Chart
from gdlab.report.figures.layout import Layout, key, legend, size_of, stacked, text_width
from gdlab.report.figures.scales import log_locator, name_places, number, ticks
from gdlab.report.figures.score import Score
from gdlab.report.figures.series import Series

Value = TypeVar("Value", int, float)

_SHADES = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.05, 0.9, 128)))
_OUTLINE = "#d55e00"
_GREYS = {"not converged": FAINT, "diverged": GREY, "failed": MUTED}
"""For cells that are too small to say why they have no result."""
_MOST_NUMBERED, _MOST_ENLARGED_ROWS = 12, 8
"""Rows or columns."""
_REASON_SIZE, _REASON_WIDTH = 6.5, 0.55
"""In points, and in inches."""


@dataclass(frozen=True)
class _Grid:
    cells: dict[tuple[float, int], Series]
    """The best setting for each α and batch size, best first."""
    alphas: list[float]
    batches: list[int]
    sizes: dict[int, str]
    """Each batch size as it was asked for, such as "full"."""
    alpha_name: str

    def around_best(self, columns: int, rows: int) -> "_Grid":
        """The columns and rows of as many of the best cells as fit, and then those next to the very best."""
        alphas: set[float] = set()
        batches: set[int] = set()
        for alpha, batch in self.cells:
            if len(alphas | {alpha}) > columns or len(batches | {batch}) > rows:
                break
            alphas.add(alpha)
            batches.add(batch)
        best_alpha, best_batch = next(iter(self.cells))
        kept_alphas = _filled(alphas, self.alphas, best_alpha, columns)
        kept_batches = _filled(batches, self.batches, best_batch, rows)
        cells = {
            (alpha, batch): series
            for (alpha, batch), series in self.cells.items()
            if alpha in kept_alphas and batch in kept_batches
        }
        return replace(self, cells=cells, alphas=kept_alphas, batches=kept_batches)


def heat_map_chart(all_series: Sequence[Series]) -> Chart | None:
    """For the leader's optimizer."""
    rule = all_series[0].standing.params.get("optimizer.name")
    all_series = [series for series in all_series if series.standing.params.get("optimizer.name") == rule]
    grid = _grid(all_series)
    score = Score.of(list(grid.cells.values()))
    if not score or not 1 < len(grid.alphas) < len(grid.cells):  # Some α must have two batch sizes.
        return None
    medians = {series: spread.median for series in grid.cells.values() if (spread := score(series))}
    grid = replace(grid, cells=dict(sorted(grid.cells.items(), key=lambda cell: cell[1] not in medians)))
    caption = [score.explanation, "Darker is better, and the best is outlined."]
    caption += ["A cell with several settings shows its best."] if len(grid.cells) < len(all_series) else []
    draw = partial(_draw, grid, score, medians)
    return Chart("heat-map", f"α and batch size for {rule}", " ".join(caption), draw)


def _grid(all_series: Sequence[Series]) -> _Grid:
    scaled = all(series.standing.params.get("alpha") == "auto" for series in all_series)
    cells: dict[tuple[float, int], Series] = {}
    for series in all_series:
        standing = series.standing
        alpha = standing.params["alpha_scale"] if scaled else standing.alpha
        cells.setdefault((alpha, standing.batch_size), series)
    sizes = {batch: str(series.standing.params.get("batch_size")) for (_, batch), series in cells.items()}
    alphas = sorted({alpha for alpha, _ in cells})
    return _Grid(cells, alphas, sorted(sizes), sizes, "α, as a multiple of auto" if scaled else "α")


def _draw(grid: _Grid, score: Score, medians: dict[Series, float], layout: Layout) -> Figure:
    """A grid whose cells are too small for their numbers is followed by its best cells, enlarged."""
    row_height, left, right = (0.26, 0.62, 0.08) if layout.narrow else (0.42, 0.85, 1.35)
    width = layout.width - left - right
    longest = max((number(median, 2) for median in medians.values()), key=len)
    columns = min(int(width // (text_width(longest, layout.font_size - 1) + 0.07)), _MOST_NUMBERED) or 1
    grids = [grid]
    if len(grid.alphas) > columns or len(grid.batches) > _MOST_NUMBERED:
        grids.append(grid.around_best(columns, _MOST_ENLARGED_ROWS))
    heights = [row_height * min(len(each.batches) + 1, _MOST_NUMBERED) for each in grids]
    figure, panels = stacked(layout, heights, right=right)

    norm = LogNorm(score.floor, max(score.extent[1], 1.01 * score.floor))
    endings: set[str] = set()
    for axes, each in zip(panels, grids, strict=True):
        number_size = layout.font_size - 1 if each is grids[-1] else None
        endings |= _draw_cells(axes, each, medians, norm, number_size)
        _name_cells(axes, each, every_column=each is grids[-1])
    if len(grids) > 1:
        panels[1].set_title("The best cells, enlarged")
    _draw_scale(figure, norm, score, layout)
    keys = [key(ending, _GREYS[ending], marker="s", ms=8, ls="") for ending in _GREYS if ending in endings]
    if keys:
        legend(figure, keys, below=True)
    return figure


def _draw_cells(
    axes: Axes, grid: _Grid, medians: dict[Series, float], norm: LogNorm, number_size: float | None
) -> set[str]:
    """Returns the endings that only a shade of grey tells."""
    columns, rows = ({value: i for i, value in enumerate(values)} for values in (grid.alphas, grid.batches))
    worded = number_size and size_of(axes)[0] / len(columns) >= _REASON_WIDTH
    shades = norm(np.maximum([medians.get(series, 0) for series in grid.cells.values()], norm.vmin or 0))
    colors, endings = np.ones((len(rows), len(columns), 4)), set()
    write = partial(axes.text, ha="center", va="center")
    cells = zip(grid.cells.items(), shades, _SHADES(shades), strict=True)
    for ((alpha, batch), series), shade, color in cells:
        x, y = columns[alpha], rows[batch]
        if series in medians:
            colors[y, x] = color
            if number_size:
                write(x, y, number(medians[series], 2), color="w" if shade < 0.5 else INK, size=number_size)
        elif worded:
            colors[y, x] = to_rgba(FAINT)
            write(x, y, fill(_reason(series), 8, break_long_words=False), color=MUTED, size=_REASON_SIZE)
        else:
            colors[y, x] = to_rgba(_GREYS.get(series.ending, FAINT))
            endings.add(series.ending)

    best_alpha, best_batch = next(iter(grid.cells))
    corner = (columns[best_alpha] - 0.5, rows[best_batch] - 0.5)
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, color=_OUTLINE, linewidth=1.8, clip_on=False))
    edges = (np.arange(len(values) + 1) - 0.5 for values in (columns, rows))
    many = len(rows) * len(columns) > MOST_SHAPES
    border = 1.5 if number_size else 0 if many or len(columns) > 60 else 0.2
    axes.pcolormesh(*edges, colors, edgecolor="white", linewidth=border, zorder=0, rasterized=many)
    return endings


def _name_cells(axes: Axes, grid: _Grid, every_column: bool) -> None:
    """Enlarged cells need not be neighbours, so each needs its own α."""
    for digits in range(2, 11 if every_column else 4):
        labels = [number(alpha, digits) for alpha in grid.alphas]
        if len(set(labels)) == len(labels):
            break
    name_places(axes.xaxis, labels)
    if every_column and len(axes.get_xticks()) < len(labels):
        axes.set_xticks(range(len(labels)), labels, rotation=45, ha="right", rotation_mode="anchor")
    name_places(axes.yaxis, [grid.sizes[batch] for batch in grid.batches])
    axes.set(xlabel=grid.alpha_name, ylabel="batch size", frame_on=False)
    axes.grid(False)


def _draw_scale(figure: Figure, norm: LogNorm, score: Score, layout: Layout) -> None:
    """Beside the first panel, or above it."""
    axes, (_, height) = figure.axes[0], size_of(figure.axes[0])
    box = (0, 1 + 0.1 / height, 1, 0.08 / height) if layout.narrow else (1.025, 0, 0.02, 1)
    side = "top" if layout.narrow else "right"
    bar = figure.colorbar(ScalarMappable(norm, _SHADES), cax=axes.inset_axes(box), location=side)
    bar.ax.spines[:].set_visible(False)
    ticks(bar.ax.xaxis if layout.narrow else bar.ax.yaxis, score.name, log_locator(*score.extent))


def _filled(chosen: set[Value], values: list[Value], best: Value, count: int) -> list[Value]:
    middle = values.index(best)
    nearest = sorted(range(len(values)), key=lambda i: (values[i] not in chosen, abs(i - middle)))
    return sorted(values[i] for i in nearest[:count])


def _reason(series: Series) -> str:
    run = series.standing.typical
    return CAUSES.get(run.cause or "", "not converged") if run.outcome == "not_converged" else run.outcome
