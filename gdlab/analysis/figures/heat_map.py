"""α against batch size."""

from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, to_rgba
from matplotlib.patches import Rectangle

from gdlab.analysis.figures.canvas import FAINT, INK, MUTED, Plate, panels, styled
from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.figures.scales import log_locator, number, ticks
from gdlab.analysis.figures.score import Score
from gdlab.analysis.leaderboard import CAUSES

_SHADES = ListedColormap(colormaps["YlGnBu_r"](np.linspace(0.05, 0.9, 128)))
_MARKS = {"not converged": "○", "diverged": "×", "failed": "!"}
_MOST_LABELS = 12


@styled()
def heat_map_plate(entrants: Sequence[Entrant]) -> Plate | None:
    """For the leader's optimizer. Of several settings in one cell, the best is shown."""
    rule = entrants[0].standing.params.get("optimizer.name")
    entrants = [entrant for entrant in entrants if entrant.standing.params.get("optimizer.name") == rule]
    scaled = all(entrant.standing.params.get("alpha") == "auto" for entrant in entrants)
    cells = {
        (
            item.standing.batch_size,
            item.standing.params["alpha_scale"] if scaled else item.standing.alpha,
        ): item
        for item in reversed(entrants)
    }
    batches, alphas = (sorted(set(values)) for values in zip(*cells, strict=True))
    score = Score.of(list(cells.values()))
    if not score or len(alphas) < 2 or len(cells) == len(alphas):  # No α was tried with two batch sizes.
        return None

    figure, (axes,) = panels(height=min(1.5 + 0.42 * len(batches), 6), right=1.35)
    norm = LogNorm(score.floor, max(score.extent[1], 1.01 * score.floor))
    colors = np.ones((len(batches), len(alphas), 4))
    roomy = max(len(alphas), len(batches)) <= _MOST_LABELS
    for (batch, alpha), entrant in cells.items():
        x, y = alphas.index(alpha), batches.index(batch)
        if spread := score(entrant):
            shade = float(norm(max(spread.median, score.floor)))
            colors[y, x] = _SHADES(shade)
            text, ink = number(spread.median, 2) if roomy else "", "white" if shade < 0.5 else INK
        else:
            colors[y, x] = to_rgba(FAINT)
            text, ink = (
                fill(_reason(entrant), 8, break_long_words=False) if roomy else _MARKS[score.fate(entrant)],
                MUTED,
            )
        if text:
            axes.text(x, y, text, color=ink, size=8 if spread else 6.5, ha="center", va="center")
        if entrant is entrants[0] and spread:
            axes.add_patch(
                Rectangle((x - 0.42, y - 0.38), 0.84, 0.76, fill=False, color="white", linewidth=1.2)
            )
    edges = (np.arange(count + 1) - 0.5 for count in (len(alphas), len(batches)))
    axes.pcolormesh(*edges, colors, edgecolor="white", linewidth=1.5 if roomy else 0.2, zorder=0)

    sizes = {item.standing.batch_size: str(item.standing.params.get("batch_size")) for item in entrants}
    for axis, labels in ((axes.xaxis, [number(a, 2) for a in alphas]), (axes.yaxis, map(sizes.get, batches))):
        named = list(enumerate(labels))
        axis.set_ticks(*zip(*named[:: -(-len(named) // _MOST_LABELS)], strict=True))
    axes.set(xlabel="α, as a multiple of auto" if scaled else "α", ylabel="batch size", frame_on=False)
    axes.grid(False)
    bar = figure.colorbar(ScalarMappable(norm, _SHADES), cax=axes.inset_axes((1.025, 0, 0.02, 1)))
    bar.ax.spines[:].set_visible(False)
    ticks(bar.ax.yaxis, score.name, log_locator(*score.extent))

    marks = {score.fate(entrant) for entrant in cells.values() if not roomy and not score(entrant)}
    caption = [score.explanation, "Darker is better, and the best is outlined."]
    caption += [f"{mark} marks “{fate}”." for fate, mark in _MARKS.items() if fate in marks]
    caption += ["A cell with several settings shows its best."] if len(cells) < len(entrants) else []
    return Plate("heat-map", f"α and batch size for {rule}", " ".join(caption), figure)


def _reason(entrant: Entrant) -> str:
    run = entrant.standing.typical
    return CAUSES.get(run.cause or "", "not converged") if run.outcome == "not_converged" else run.outcome
