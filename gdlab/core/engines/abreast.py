"""The compiled engine for a rule on dense rows, which gives each run a lane while that is quicker."""

from dataclasses import replace

import numpy as np
from numba.core.errors import NumbaError

from gdlab.core.engines.compiled import CompiledEngine
from gdlab.core.engines.engine import State
from gdlab.core.engines.kernel import ABREAST
from gdlab.core.engines.kernel.workspace import TILE_ROWS
from gdlab.core.jit.lanes import LANES, aligned, padded
from gdlab.core.methods import Method, UpdateRule
from gdlab.core.problems.problem import Problem
from gdlab.core.types import Floats, Integers

_WIDEST = 1024
"""Beyond it the θs leave the cache, and reading every eighth value is slow."""
_FEWEST_CELLS = 2**20
"""Runs that read fewer numbers would save too little to be worth compiling one more loop."""
_MOST_LANES = 1.25
"""As a multiple of those that a group takes otherwise. Up to it, the leaner loop makes up for idle ones."""
_needs_plain_numbers: set[Method] = set()
"""The rules that have failed to compile with α and the hyperparameters in lanes."""


def can_go_abreast(problem: Problem, method: Method, epochs: int) -> bool:
    """The kernel keeps no cost or number for a run, and holds no θⱼ still."""
    is_plain = type(method) is UpdateRule and not method.numbers and "cost" not in method.requests
    fits = not problem.nonzeros and problem.size < _WIDEST
    pays = epochs * problem.m * problem.size >= _FEWEST_CELLS
    return is_plain and fits and pays and bool(problem.constrained(np.ones(problem.size)).all())


class AbreastEngine(CompiledEngine):
    _tile_rows = TILE_ROWS

    def advance(
        self, state: State, parameters: Floats, alphas: Floats, first: int, last: int, checks: Integers
    ) -> tuple[Floats, Integers]:
        planes, runs, width = state.planes.shape
        fills_lanes = runs > 1 and padded(runs) * self._model.size <= _MOST_LANES * runs * width
        if fills_lanes and self.is_fast and self._method not in _needs_plain_numbers:
            # Spare lanes repeat the last run, so that they hold no number that is slow to work with.
            own = np.minimum(np.arange(padded(runs)), runs - 1)
            teams = aligned(state.planes[:, own].reshape(planes, -1, LANES, width).swapaxes(2, 3))
            abreast = replace(state, planes=teams.reshape(planes, -1, width))
            try:
                thetas, made = self._advance(
                    ABREAST, abreast, parameters[own], alphas[own], first, last, checks
                )
            except NumbaError:
                _needs_plain_numbers.add(self._method)
            else:
                state.planes[:] = teams.swapaxes(2, 3).reshape(planes, -1, width)[:, :runs]
                return thetas[:runs], made
        return super().advance(state, parameters, alphas, first, last, checks)
