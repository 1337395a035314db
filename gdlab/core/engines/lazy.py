"""The compiled engine for methods whose update on sparse rows costs only their non-zeros."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from gdlab.core import rules
from gdlab.core.engines.compiled import CompiledEngine
from gdlab.core.engines.engine import State
from gdlab.core.engines.kernel import LAZY
from gdlab.core.jit.lanes import LANES, aligned_zeros
from gdlab.core.methods import Method, VarianceReduced
from gdlab.core.types import Floats


def is_lazy(method: Method, average: bool) -> bool:
    return not average and (method.code.function is rules.gd or isinstance(method, VarianceReduced))


class LazyState(State):
    """The arrays' last axis is the run."""

    def only(self, runs: Any) -> Self:
        planes, numbers = (
            _in_lanes(each[..., : len(runs)][..., runs]) for each in (self.planes, self.numbers)
        )
        return replace(self, planes=planes, numbers=numbers)


class LazyEngine(CompiledEngine):
    """It takes up to eight runs."""

    _layout = LAZY

    def initial_state(self, starts: Floats, random: np.random.Generator | None) -> State:
        model, memory = self._model, len(self._method.memory)
        planes = np.zeros((model.size + 2, 1 + memory, len(starts)))
        planes[: model.size, 0], planes[model.size, 0] = starts.T, 1.0
        return LazyState(_in_lanes(planes), _in_lanes(np.zeros((model.m * memory, len(starts)))))

    def _nanoseconds(self, batch_size: int) -> float:
        return batch_size * (30 + 2 * self._model.cells_per_row)


def _in_lanes(values: Floats) -> Floats:
    """Spare lanes repeat the last run, so that they hold no number that is slow to work with."""
    runs = values.shape[-1]
    padded = aligned_zeros(*values.shape[:-1], LANES if runs > 1 else 1)
    padded[..., :runs], padded[..., runs:] = values, values[..., -1:]
    return padded
