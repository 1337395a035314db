"""A run's first updates as they read in the terminal, and in JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gdlab.analysis.steps import Step
from gdlab.cli.terminal import say
from gdlab.cli.views import _parameter_names, _show_thetas
from gdlab.core.engines.engine import calling
from gdlab.core.methods import UpdateRule
from gdlab.data.tables.names import counted
from gdlab.jobs.job import Job

_MOST_ROWS_SHOWN, _MOST_ROWS_NAMED = 3, 32
"""Of a batch: with their values, and by their numbers."""


def as_json(step: Step, job: Job) -> dict[str, Any]:
    """Rows are numbered from 1."""
    problem = job.problem
    with calling(job.plan.method, problem):
        return {
            "update": step.update,
            "epoch": step.epoch,
            "rows": None if step.rows is None else (step.rows + 1).tolist(),
            "rows_read": step.rows_read,
            "alpha": step.alpha,
            "gradient": None if step.gradient is None else step.gradient.tolist(),
            "memory": {name: values.tolist() for name, values in step.memory.items()},
            "theta": problem.to_data_units(step.theta).tolist(),
            "theta_normalized": problem.to_normalized(step.theta).tolist(),
            "cost": float(problem.measure(step.theta[None])[0][0]),
        }


def show_steps(steps: Sequence[Step], job: Job) -> None:
    examples, names = job.problem.examples, _parameter_names(job.problem.names, job.problem.size)
    say(" ".join(_explanation(job)), "dim")
    for step in steps:
        numbers, columns, facts = as_json(step, job), {}, []
        if step.update == 0 and examples and examples.normalize:
            blank: list[Any] = [None] * job.problem.intercept
            columns = {"mean": [*blank, *examples.scaling.mean], "std": [*blank, *examples.scaling.std]}
        if examples and step.rows is not None and len(step.rows) <= _MOST_ROWS_SHOWN:
            columns = {f"x, row {row + 1}": examples.X[row] for row in step.rows}
            facts = [f"y = {', '.join(f'{examples.y[row]:.9g}' for row in step.rows)}"]
        columns |= {"gradient": numbers["gradient"], **numbers["memory"]}
        if examples and examples.normalize:
            columns["θ, normalised"] = numbers["theta_normalized"]
        say()
        say(_heading(step, job), "bold")
        _show_thetas(names, columns | {"θ": numbers["theta"]})
        say("  " + "   ".join([*facts, f"J = {numbers['cost']:.9g}"]))


def _explanation(job: Job) -> list[str]:
    examples, method = job.problem.examples, job.plan.method
    sentences = ["The gradient is taken before each update; θ and J are those after it."]
    if examples and examples.normalize:
        sentences.append("Descent works on the normalised θ, with x = (value − mean)/std.")
    if job.plan.noisy:
        sentences.append("The gradient is the batch's, and J is over all rows. Training rows count from 1.")
    if not isinstance(method, UpdateRule):
        sentences.append(
            "This method needs more than that gradient for a step, and what else it reads counts too."
        )
    elif job.plan.settings.average or "reported" in method.memory:
        sentences.append("θ is an average; the gradient is taken at the iterate.")
    return sentences


def _heading(step: Step, job: Job) -> str:
    if step.update == 0:
        return "Start"
    words, size = [] if step.alpha is None else [f"α = {step.alpha:.9g}"], job.plan.batching.batch_size
    if step.rows is not None:
        named = ", ".join(map(str, step.rows[:_MOST_ROWS_NAMED] + 1))
        more = len(step.rows) - _MOST_ROWS_NAMED
        words.append(f"row{'s' * (len(step.rows) > 1)} {named}" + f" and {more:,} more" * (more > 0))
        if len(step.rows) < size and isinstance(job.plan.method, UpdateRule):
            words.append(f"a short batch, so its gradient is weighted by {len(step.rows)}/{size}")
    elif job.problem.examples:
        words.append(f"all {counted(job.problem.m, 'row')}")
    if step.rows_read != (job.problem.m if step.rows is None else np.size(step.rows)):
        words.append(
            f"{counted(step.rows_read, 'row' if job.problem.examples else 'evaluation')} counted in all"
        )
    return f"Update {step.update:,}" + f": {'; '.join(words)}" * bool(words)
