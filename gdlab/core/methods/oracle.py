"""A problem as a whole method sees it: it answers at any θ, and counts the rows that each answer reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time
from typing import Any

import numpy as np

from gdlab.core.problems.examples import Examples
from gdlab.core.problems.problem import ALL_ROWS, Problem
from gdlab.core.types import Floats
from gdlab.errors import InputError


class OutOfEpochs(BaseException):
    """It ends the method wherever it is, and is no Exception so that the method does not catch it."""


class Oracle:
    """A `batch` is any array of row numbers. Its cost and gradient are its rows' mean, plus the penalty."""

    def __init__(self, problem: Problem, batch_size: int, most_rows: float, short_cut: bool) -> None:
        self._problem, self._most_rows = problem, most_rows
        self._quadratic = problem.quadratic if short_cut else None
        self.m, self.size, self.batch_size = problem.m, problem.size, batch_size
        self.is_quadratic = problem.loss is not None and problem.loss.is_least_squares
        self.penalised = problem.penalised_values
        self.penalty = problem.l2 * self.penalised
        self.rows_read = 0
        self.reading_seconds = 0.0
        """Spent on costs and gradients."""

    @property
    def lowest(self) -> float | None:
        return self._problem.optimum_cost

    def cost(self, theta: Floats, batch: Any = ALL_ROWS) -> float:
        with self._reading(batch):
            return self._cost(theta, batch)

    def gradient(self, theta: Floats, batch: Any = ALL_ROWS) -> Floats:
        with self._reading(batch):
            return self._gradient(theta, batch)

    def cost_and_gradient(self, theta: Floats, batch: Any = ALL_ROWS) -> tuple[float, Floats]:
        """From one reading of the rows."""
        with self._reading(batch):
            return self._cost(theta, batch), self._gradient(theta, batch)

    def hessian(self, theta: Floats) -> Floats:
        self._count(ALL_ROWS)
        return self._problem.hessian(np.asarray(theta))

    def errors(self, theta: Floats, batch: Any = ALL_ROWS) -> Floats:
        """ℓ′ for each row. A row's gradient is that times its `features`."""
        X, y = self._examples.take(_rows(batch) if self._examples.is_sparse else batch)
        assert self._problem.loss
        with self._reading(batch):
            return np.array(self._problem.loss.terms(X @ theta, y)[1])

    def features(self, batch: Any = ALL_ROWS) -> Floats:
        """The rows of X, with x₀ = 1. They do not count again beside their `errors`."""
        if self._examples.is_sparse:
            return self._examples.take(_rows(batch))[0]
        X = self._examples.X[batch]
        X.flags.writeable = False
        return np.asarray(X)

    @property
    def _examples(self) -> Examples:
        if self._problem.examples is None:
            raise InputError("This method needs the rows of a dataset, and a plain function of θ has none.")
        return self._problem.examples

    def _cost(self, theta: Floats, batch: Any) -> float:
        if self._quadratic and batch is ALL_ROWS:
            return self._quadratic.cost(theta)
        return float(self._problem.cost(np.asarray(theta, dtype=np.float64)[None], _rows(batch))[0])

    def _gradient(self, theta: Floats, batch: Any) -> Floats:
        if self._quadratic and batch is ALL_ROWS:
            return self._quadratic.gradient(theta)
        return np.asarray(self._problem.gradient(np.asarray(theta, dtype=np.float64)[None], _rows(batch))[0])

    def _count(self, batch: Any) -> None:
        self.rows_read += len(range(self.m)[batch]) if isinstance(batch, slice) else _size(np.asarray(batch))
        if self.rows_read > self._most_rows:
            raise OutOfEpochs

    @contextmanager
    def _reading(self, batch: Any) -> Iterator[None]:
        self._count(batch)
        started = thread_time()
        yield
        self.reading_seconds += thread_time() - started


def _rows(batch: Any) -> Any:
    return batch if isinstance(batch, slice) else np.atleast_1d(batch)


def _size(batch: Any) -> int:
    return int(batch.sum() if batch.dtype == bool else batch.size)
