"""Dolan and Moré's performance profile."""

import math
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MultipleLocator

from gdlab.analysis.summary import MOST_RATIO, Summary
from gdlab.report.figures.canvas import CYCLE, FAINT, GREY, Chart
from gdlab.report.figures.layout import Layout, key, legend, panels
from gdlab.report.figures.scales import log_locator, ticks

_DASHES = ("-", "--", "-.", ":")
_MOST_NAMED, _MOST_GREY = 12, 50


def profile_chart(summary: Summary) -> Chart:
    named, others = summary.methods[:_MOST_NAMED], summary.methods[_MOST_NAMED:]
    finite = (ratio for method in named for ratio in method.ratios if math.isfinite(ratio))
    end = 1.3 * max([MOST_RATIO, *finite])

    def draw(layout: Layout) -> Figure:
        figure, (axes,) = panels(layout, height=4.2)
        axes.axvspan(1, MOST_RATIO, color=FAINT, alpha=0.6, linewidth=0)
        for method in others[:: math.ceil(len(others) / _MOST_GREY) or 1]:
            axes.step(*_steps(method.ratios, end), where="post", color=GREY, linewidth=0.7)
        keys = []
        for method, color, dashes in zip(named, cycle(CYCLE), cycle(_DASHES)):
            taus, shares = _steps(method.ratios, end)
            axes.step(taus, shares, where="post", color=color, linestyle=dashes, gid="profile")
            keys.append(key(f"{method.label} ({method.score:.2f})", color, linestyle=dashes))
        keys += [key("the others", GREY, linewidth=0.7)] if others else []
        axes.set(xscale="log", xlim=(0.97, end), ylim=(-0.03, 1.03))
        ticks(axes.xaxis, f"τ, times the fewest {summary.by}", log_locator(1, end))
        ticks(axes.yaxis, "share of problems solved within τ", MultipleLocator(0.25))
        legend(figure, keys, below=layout.narrow)
        return figure

    caption = (
        "At τ = 1 a curve is the share of problems on which the method is quickest, and at the right the"
        f" share that it solves. Its score, in brackets, is its mean over 1 ≤ τ ≤ {MOST_RATIO} (shaded)."
    )
    return Chart("profile", "Performance profile", caption, draw)


def _steps(ratios: list[float], end: float) -> tuple[list[float], list[float]]:
    taus = sorted({1, *(ratio for ratio in ratios if ratio < end), end})
    return taus, [float(np.mean(np.array(ratios) <= tau)) for tau in taus]
