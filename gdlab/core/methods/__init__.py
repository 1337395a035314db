"""Methods: how θ moves in one update. An update rule is one kind of method."""

from functools import cache

from gdlab.core import rules
from gdlab.core.methods.method import Method
from gdlab.core.methods.sequential import Sequential
from gdlab.core.methods.update_rule import UpdateRule
from gdlab.plugins.code import Code

__all__ = ["Method", "Sequential", "UpdateRule", "method_for"]


def method_for(code: Code) -> Method:
    """The method that `optimizer.function` stands for."""
    return _built_in(code) if code.built_in else UpdateRule(code)


@cache
def _built_in(code: Code) -> Method:
    return Sequential(code) if code.function is rules.sequential else UpdateRule(code)
