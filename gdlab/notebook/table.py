"""A result as a little HTML."""

from collections.abc import Iterable
from html import escape

from gdlab.records.record import scores_text, verdict
from gdlab.records.wide import is_wide, largest_positions, parameter_names
from gdlab.result import Result

_MOST_ROWS = 12


def result_table(result: Result) -> str:
    """The verdict, θ beside θ*, J beside J*, the scores and the diagnosis."""
    problem, wide = result.problem, is_wide(result.problem)
    positions: list[int] = list(range(min(problem.size, _MOST_ROWS)))
    if wide:
        positions = largest_positions(result.theta_optimized, problem.intercept, _MOST_ROWS).tolist()
    columns = {"θ": result.theta, "θ*": result.optimum_theta}
    known = {heading: values for heading, values in columns.items() if values is not None}
    rows = [_row("th", ["", *known])]
    for index, name in zip(positions, parameter_names(problem.names, problem.size, positions), strict=True):
        rows.append(_row("td", [name, *(f"{values[index]:.6g}" for values in known.values())]))
    if problem.size > _MOST_ROWS:
        rows.append(
            _row("td", [f"{problem.size - _MOST_ROWS:,} {'smaller' if wide else 'more'}", *"…" * len(known)])
        )

    measures = {"J": result.cost, "J*": result.optimum_cost}
    ending = [f"{name} = {value:.6g}" for name, value in measures.items() if value is not None]
    ending.append(f"{'‖∇‖' if result.gap is None else 'gap'} = {result.distance:.2g}")
    lines = [", ".join(ending), *scores_text(result.scores), str(result.diagnosis or "")]
    return (
        # These classes keep Jupyter from reading the $ in a column's name as the start of a formula.
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{escape(result_verdict(result))}</b> {escape(result_label(result))}</p>"
        f'<table style="margin-left: 0">{"".join(rows)}</table>'
        f"<p>{'<br>'.join(map(escape, filter(None, lines)))}</p></div>"
    )


def result_verdict(result: Result) -> str:
    return verdict(result.outcome, result.plan.goal.tol, (result.convergence or result).epochs)


def result_label(result: Result) -> str:
    plan = result.plan
    words = [plan.settings.optimizer.name]
    if result.problem.loss:
        words.append(f"batch={plan.batching.batch_size if plan.noisy else 'full'}")
    words.append(f"α={plan.alpha:.4g}")
    if not plan.settings.schedule.constant:
        words.append(plan.settings.schedule.name)
    return " ".join(words)


def _row(tag: str, cells: Iterable[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
