"""A result as the figure that a tracked run gets."""

from functools import partial

from matplotlib.figure import Figure

from gdlab.notebook.table import result_label, result_verdict
from gdlab.records.record import MOST_THETAS, Record
from gdlab.records.wide import is_wide
from gdlab.report.figures.canvas import encode
from gdlab.report.figures.layout import WIDE
from gdlab.report.figures.progress import run_chart
from gdlab.result import Result


def result_figure(result: Result) -> Figure:
    examples = result.problem.examples
    record = Record(
        result.outcome,
        config={},
        features=result.features[: MOST_THETAS + 1],
        wide={"size": result.problem.size} if is_wide(result.problem) else None,
        alpha=result.alpha,
        optimum_cost=result.optimum_cost,
        verdict=result_verdict(result),
        preprocessing=vars(examples.normalization) if examples else None,
    )
    figure = run_chart(result_label(result), record, result.history).figure(WIDE)
    # By itself, a notebook can show a figure only once pyplot has been used.
    vars(figure)["_repr_png_"] = partial(encode, figure, WIDE)
    return figure
