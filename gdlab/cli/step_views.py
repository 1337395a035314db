"""A run's first updates as they read in the terminal, and in JSON."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gdlab.analysis.steps import Step
from gdlab.cli.terminal import say
from gdlab.cli.views import show_thetas
from gdlab.core.engines.engine import calling
from gdlab.core.methods import UpdateRule
from gdlab.core.problems.examples import Examples
from gdlab.core.types import Integers
from gdlab.data.tables.names import counted
from gdlab.jobs.job import Job
from gdlab.records.wide import is_wide, parameter_names

_MOST_ROWS_SHOWN, _MOST_ROWS_NAMED = 3, 32
"""Of a batch: with their values, and by their numbers."""


def as_json(step: Step, job: Job) -> dict[str, Any]:
    """Rows are numbered from 1. Of a wide θ it has some values, which `features` names."""
    problem, shown = job.problem, _shown(step)
    with calling(job.plan.method, problem):
        return {
            "update": step.update,
            "epoch": step.epoch,
            "rows": None if step.rows is None else (step.rows + 1).tolist(),
            "rows_read": step.rows_read,
            "alpha": step.alpha,
            **({} if step.positions is None else {"features": _names(step, job)}),
            "gradient": None if step.gradient is None else step.gradient[shown].tolist(),
            "memory": {name: values[shown].tolist() for name, values in step.memory.items()},
            "theta": problem.to_data_units(step.theta)[shown].tolist(),
            "theta_normalized": problem.to_normalized(step.theta)[shown].tolist(),
            "cost": float(problem.measure(step.theta[None])[0][0]),
        }


def show_steps(steps: Iterable[Step], job: Job) -> None:
    examples = job.problem.examples
    say(" ".join(_explanation(job)), "dim")
    for step in steps:
        numbers, columns, facts = as_json(step, job), {}, []
        if step.update == 0 and examples and examples.normalize:
            columns = _scaling_columns(step, examples)
        if examples and step.rows is not None and len(step.rows) <= _MOST_ROWS_SHOWN:
            columns = {f"x, row {row + 1}": _row(examples, row)[_shown(step)] for row in step.rows}
            facts = [f"y = {', '.join(f'{examples.y[row]:.9g}' for row in step.rows)}"]
        columns |= {"gradient": numbers["gradient"], **numbers["memory"]}
        if examples and examples.normalize:
            columns["θ, normalised"] = numbers["theta_normalized"]
        say()
        say(_heading(step, job), "bold")
        show_thetas(_names(step, job), columns | {"θ": numbers["theta"]})
        say("  " + "   ".join([*facts, f"J = {numbers['cost']:.9g}"]))


def _shown(step: Step) -> Integers | slice:
    return slice(None) if step.positions is None else step.positions


def _names(step: Step, job: Job) -> list[str]:
    return parameter_names(job.problem.names, job.problem.size, step.positions)


def _row(examples: Examples, row: int) -> Any:
    X: Any = examples.X
    return X[[row]].toarray()[0] if examples.is_sparse else X[row]


def _scaling_columns(step: Step, examples: Examples) -> dict[str, Any]:
    scaling, first = examples.scaling, examples.scaling.intercept
    columns = {"scale": scaling.std} if examples.is_sparse else {"mean": scaling.mean, "std": scaling.std}
    positions = np.arange(examples.size)[_shown(step)]
    return {
        name: [None if j < first else each[j - first] for j in positions] for name, each in columns.items()
    }


def _explanation(job: Job) -> list[str]:
    examples, method = job.problem.examples, job.plan.method
    sentences = ["The gradient is taken before each update; θ and J are those after it."]
    if examples and examples.normalize:
        x = "value/scale" if examples.is_sparse else "(value − mean)/std"
        sentences.append(f"Descent works on the normalised θ, with x = {x}.")
    if is_wide(job.problem):
        sentences.append(f"Of θ's {job.problem.size:,} values, each update shows those that it moved most.")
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
