"""Methods: how θ moves. One kind hands each batch's gradient to a rule; another is written whole."""

import inspect
from functools import cache

from gdlab.core import full_batch, rules, stochastic
from gdlab.core.methods.method import Method, Unsuited
from gdlab.core.methods.sequential import Sequential
from gdlab.core.methods.update_rule import UpdateRule
from gdlab.core.methods.whole import Backtracking, VarianceReduced, WholeMethod
from gdlab.plugins.code import Code

__all__ = [
    "MODULES",
    "Backtracking",
    "Method",
    "Sequential",
    "Unsuited",
    "UpdateRule",
    "VarianceReduced",
    "WholeMethod",
    "method_for",
]

MODULES = (rules, stochastic, full_batch)
"""Where the built-in ones are."""
_KINDS: dict[object, type[Method]] = {
    rules.sequential: Sequential,
    stochastic.svrg: VarianceReduced,
    stochastic.saga: VarianceReduced,
    stochastic.armijo: Backtracking,
}


def method_for(code: Code) -> Method:
    """The method that `optimizer.function` stands for."""
    return _built_in(code) if code.built_in else _new(code)


def _new(code: Code) -> Method:
    usual = WholeMethod if inspect.isgeneratorfunction(code.function) else UpdateRule
    return _KINDS.get(code.function, usual)(code)


_built_in = cache(_new)
