"""The engine that compiles a linear model's whole loop, with the method and the loss inside it."""

import re
from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from gdlab.core import stochastic
from gdlab.core.engines.engine import GROUP_SIZE, Batching, Engine, State, lowest_cost, reported_plane
from gdlab.core.engines.kernel import ABREAST, DENSE, LAZY, SPARSE, UPDATES, kernel_for
from gdlab.core.engines.kernel.workspace import LOOK_AHEAD, THETA, TILE_ROWS, Facts
from gdlab.core.jit.lanes import LANES, aligned_zeros
from gdlab.core.methods import Backtracking, Method, VarianceReduced
from gdlab.core.problems.linear import LinearModel
from gdlab.core.problems.problem import Problem
from gdlab.core.problems.quadratic import Quadratic
from gdlab.core.types import Floats, Integers
from gdlab.errors import InputError
from gdlab.plugins.code import Code

_needs_whole_vectors: set[Method] = set()


def can_compile(problem: Problem, method: Method, batching: Batching) -> bool:
    """At full batch a line search gains nothing by it."""
    wanted = batching.noisy or not isinstance(method, Backtracking)
    return problem.examples is not None and type(method) in UPDATES and wanted


class CompiledEngine(Engine):
    """Given `summary`, a full batch's gradient comes from its few rows instead of the examples."""

    _tile_rows = LANES

    def __init__(
        self, model: LinearModel, method: Method, batching: Batching, average: bool, summary: Quadratic | None
    ) -> None:
        self._model, self._method = model, method
        examples = model.examples
        self._rows, self._index = np.asarray(summary.rows if summary else examples.rows), examples.index
        self._shape = count, width = self._rows.shape if summary else (examples.count, examples.width)
        self._y_in_dot_product = model.loss.is_least_squares and not examples.is_sparse
        batch_size = count if summary else min(batching.batch_size, count)
        self._facts = Facts(
            batch_size, 1.0 if summary else 1 / batch_size, batching.order_seed, batching.sampling, average,
            model.loss.values, summary.factor.leftover / 2 if summary else 0.0,
            lowest_cost(model, method, batching), model.l2 > 0,
        )  # fmt: skip
        self._order, self._ordered_epoch = np.arange(count + LOOK_AHEAD, dtype=np.uint32), np.array([-1])
        self._order[count:] = 0
        errors = max(TILE_ROWS * GROUP_SIZE, batch_size * (LANES if self._layout == LAZY else 1))
        vectors = self._tile_rows + 1 + len(method.memory)
        self._scratch = aligned_zeros(vectors * width + GROUP_SIZE + errors)
        self._masks = aligned_zeros(3, width)
        self._masks[:, : model.size] = model.free, model.penalty, model.penalised_values
        self.nanoseconds_per_read = self._nanoseconds(batch_size)

    @property
    def _layout(self) -> str:
        return SPARSE if self._model.examples.is_sparse else DENSE

    def _nanoseconds(self, batch_size: int) -> float:
        examples, width = self._model.examples, int(self._shape[1])
        if examples.is_sparse:
            return batch_size * (30 + 2 * self._model.cells_per_row) + width
        return 5 + batch_size * (width / 4 + 4 * (not self._y_in_dot_product))

    @property
    def is_fast(self) -> bool:
        code, method = self._method.code, self._method
        needs_arrays = code.draws_random_numbers or code.calls_vectorized or "random" in method.requests
        return not needs_arrays and method not in _needs_whole_vectors

    def initial_state(self, starts: Floats, random: np.random.Generator | None) -> State:
        method, (count, width), size = self._method, self._shape, self._model.size
        planes = aligned_zeros(THETA + 1 + len(method.memory), len(starts), width)
        planes[THETA, :, :size] = planes[THETA + reported_plane(method), :, :size] = starts
        if self._y_in_dot_product:
            planes[THETA, :, size] = -1.0  # Opposite y, so that one dot product gives hθ(x) − y
        numbers = count if isinstance(method, VarianceReduced) else 4 * isinstance(method, Backtracking)
        return State(planes, np.zeros((numbers, len(starts))), random)

    def advance(
        self, state: State, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> tuple[Floats, Integers]:
        return self._advance(self._layout, state, parameters, alphas, first, last, checks)

    def _advance(
        self,
        layout: str,
        state: State,
        parameters: Floats,
        alphas: Floats,
        first: int,
        last: int,
        checks: Integers,
    ) -> tuple[Floats, Integers]:
        snapshots, made = np.empty((len(alphas), len(checks), self._model.size)), checks.copy()
        cycle = 1 + int(parameters[0, 0]) if self._method.code.function is stochastic.svrg else 0
        self._run_kernel(
            layout, len(alphas) == 1,
            self._rows, self._index, self._order, self._ordered_epoch, self._scratch, self._masks,
            state.planes, state.numbers, parameters.T.copy(), alphas.T.copy(), checks, snapshots, made,
            cycle, self._facts, state.random or 0.0, first, last,
        )  # fmt: skip
        if cycle:  # Snapshots make no updates.
            batches = -(-self._shape[0] // self._facts.batch_size)
            cycles, within = np.divmod(checks, cycle * batches)
            made = cycles * (cycle - 1) * batches + np.maximum(within - batches, 0)
        return snapshots, made

    def _run_kernel(self, layout: str, alone: bool, *arguments: Any) -> None:
        """A rule that treats each θⱼ alike runs in registers; any other gets arrays."""
        method, single_row = self._method, self._facts.batch_size == 1 and self._facts.row_weight == 1
        loss = self._model.loss
        if isinstance(loss.form, NumbaError):
            raise InputError(_compile_failure("loss", loss.code, str(loss.form)))
        variant = (
            layout,
            method,
            None if self._y_in_dot_product else loss.code,
            loss.form == "lanes",
            single_row and layout in (DENSE, ABREAST),
            alone,
        )
        if self.is_fast:
            try:
                return kernel_for(*variant, elementwise=True)(*arguments)
            except NumbaError:
                if layout == ABREAST:
                    raise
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
