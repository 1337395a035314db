"""The engine that compiles a linear model's whole loop, with the method and the loss inside it."""

import re
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from gdlab.core.engines.engine import GROUP_SIZE, Batching, Engine
from gdlab.core.engines.kernel import LOOK_AHEAD, THETA, UPDATES, kernel_for
from gdlab.core.jit.lanes import LANES, aligned_zeros
from gdlab.core.methods import Method
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers
from gdlab.errors import InputError
from gdlab.plugins.code import Code

_needs_whole_vectors: set[Method] = set()


def can_compile(problem: Problem, method: Method) -> bool:
    return problem.examples is not None and type(method) in UPDATES


class CompiledEngine(Engine):
    """Given `summary`, a full batch's gradient comes from those few rows instead of the examples."""

    def __init__(
        self, model: LinearModel, method: Method, batching: Batching, average: bool, summary: Floats | None
    ) -> None:
        self._model, self._method, self._average = model, method, average
        self._rows = np.asarray(model.examples.rows if summary is None else summary)
        count, width = self._rows.shape
        self._rows_per_update = min(batching.batch_size, count) if summary is None else count
        self._row_weight = 1 / self._rows_per_update if summary is None else 1.0
        self._order_seed, self._shuffled_epoch = batching.order_seed, np.array([-1])
        self._order = np.arange(count + LOOK_AHEAD, dtype=np.uint32)
        self._order[count:] = 0
        errors = max(LANES * GROUP_SIZE, self._rows_per_update)
        self._scratch = aligned_zeros((LANES + 1 + len(method.memory)) * width + errors)
        self._free, self._penalty = aligned_zeros(2, width)
        self._free[: model.size], self._penalty[: model.size] = model.free, model.penalty
        self.nanoseconds_per_update = 5 + self._rows_per_update * (
            width / 4 + 4 * (not model.loss.is_least_squares)
        )

    def initial_state(self, starts: Floats) -> Floats:
        state = aligned_zeros(THETA + 1 + len(self._method.memory), len(starts), self._rows.shape[1])
        state[THETA, :, : self._model.size] = starts
        if self._model.loss.is_least_squares:
            state[THETA, :, self._model.size] = -1.0  # Opposite y, so that one dot product gives hθ(x) − y
        return state

    def advance(
        self, state: Floats, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> Floats:
        snapshots = np.empty((len(alphas), len(checks), self._model.size))
        self._run_kernel(
            len(alphas) == 1,
            self._rows, self._order, self._shuffled_epoch, self._scratch, state, parameters,
            self._free, self._penalty, alphas, checks, snapshots, self._model.loss.values,
            self._rows_per_update, self._row_weight, self._order_seed, self._average, first, last,
        )  # fmt: skip
        return snapshots

    def _run_kernel(self, alone: bool, *arguments: Any) -> None:
        """A rule that treats each θⱼ alike runs in registers; any other gets arrays."""
        method, single_row = self._method, self._rows_per_update == 1 and self._row_weight == 1
        loss = self._model.loss
        if isinstance(loss.form, NumbaError):
            raise InputError(_compile_failure("loss", loss.code, str(loss.form)))
        variant = (
            method,
            None if loss.is_least_squares else loss.code,
            loss.form == "lanes",
            single_row,
            alone,
        )
        needs_arrays = method.code.draws_random_numbers or method.code.calls_vectorized
        if not needs_arrays and method not in _needs_whole_vectors:
            try:
                return kernel_for(*variant, elementwise=True)(*arguments)
            except NumbaError:
                _needs_whole_vectors.add(method)
        try:
            return kernel_for(*variant, elementwise=False)(*arguments)
        except NumbaError as error:
            raise InputError(_compile_failure("rule", method.code, str(error))) from error


def _compile_failure(kind: str, code: Code, report: str) -> str:
    """The gist of Numba's long report, at the user's line."""
    filename = code.function.__code__.co_filename
    lines = re.findall(rf"{re.escape(filename.rpartition('/')[2])}\", line (\d+)", report)
    place = f"{filename}, line {lines[0]}" if lines else code.place
    plain = re.sub(r"\x1b\[\d*m", "", report).splitlines()
    reason = next(line for line in plain if line.strip() and not line.startswith("Failed in"))
    return f"{place}: Numba cannot compile this {kind}; engine=numpy runs it uncompiled. {reason.strip()}"
