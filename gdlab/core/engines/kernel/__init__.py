"""The compiled loop: batch, stochastic and mini-batch descent, for several runs over the same rows.

`kernel_for` compiles a copy of it for each method and loss, with both inlined. Every run goes through the
same arithmetic whatever its companions, so its bits are its own.
"""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit, types
from numba.extending import overload

from gdlab.core.engines.engine import reported_plane
from gdlab.core.engines.kernel import abreast, lazy, loops, reading, sparse, updates
from gdlab.core.engines.kernel.workspace import THETA, TILE_ROWS
from gdlab.core.jit.compiling import compiled, inlined, rebound
from gdlab.core.jit.lanes import LANES, lane
from gdlab.core.jit.mean_loss import compiled_terms
from gdlab.core.methods import Backtracking, Method, Sequential, UpdateRule, VarianceReduced
from gdlab.core.methods.update_rule import as_tuple, first
from gdlab.plugins.code import Code

UPDATES = {
    UpdateRule: updates.update_by_rule,
    Sequential: updates.update_sequentially,
    VarianceReduced: updates.update_with_table,
    Backtracking: updates.update_by_rule,
}
"""The compiled form of each kind of method that has one."""
DENSE, ABREAST, SPARSE, LAZY = "dense", "abreast", "sparse", "lazy"
_UPDATES_BY_LAYOUT: dict[str, dict[Any, Any]] = {
    DENSE: UPDATES,
    ABREAST: {UpdateRule: abreast.update_teams},
    SPARSE: {
        UpdateRule: sparse.update_by_rule,
        Sequential: sparse.update_sequentially,
        Backtracking: sparse.update_by_rule,
    },
    LAZY: {UpdateRule: lazy.update, VarianceReduced: lazy.update},
}
_SHARED = (reading.prepare_order, updates.hyperparameters, updates.step_lanes, updates.step_arrays)
_PARTS = {
    DENSE: (reading.next_rows, reading.find_errors, reading.batch_cost, loops.snapshot),
    ABREAST: (
        reading.next_rows,
        abreast.find_errors,
        abreast.team_hyperparameters,
        abreast.add_to_gradient,
        abreast.step,
        loops.snapshot,
    ),
    SPARSE: (sparse.row_terms, sparse.batch_cost, loops.snapshot),
    LAZY: (lazy.get, lazy.put, lazy.product, lazy.add_row, lazy.theta_at, lazy.snapshot),
}
"""For each layout of the rows and the state. Each part comes after those that it calls."""


@overload(as_tuple, jit_options={"forceinline": True})
def _compiled_as_tuple(result):
    return (lambda result: result) if isinstance(result, types.BaseTuple) else (lambda result: (result,))


@overload(first, jit_options={"forceinline": True})
def _compiled_first(values):
    return (lambda values: values[0]) if isinstance(values, types.Array) else (lambda values: lane(values, 0))


@cache
def kernel_for(
    layout: str,
    method: Method,
    loss: Code | None,
    on_lanes: bool,
    single_row: bool,
    alone: bool,
    elementwise: bool,
) -> Callable[..., None]:
    """Without a `loss` it is least squares, whose error hθ(x) − y is a single dot product."""
    for helper in method.code.compiled_helpers:
        helper.recompile()  # It may hold the former values of its globals.
    searches = isinstance(method, Backtracking)
    adapted = method.adapter(inlined) if isinstance(method, UpdateRule) else loops.keep_gradient
    own: dict[str, Any] = {
        "rule": inlined(method.code.function) if isinstance(method, Sequential) else None,
        "adapted_rule": inlined(adapted),
        "terms": loss and compiled_terms(loss, on_lanes),
        "Y_IN_DOT_PRODUCT": loss is None,
        "NEEDS_COST": searches or "cost" in method.requests,
        "VECTORS": 1 + len(method.memory),
        "PARAMETERS": len(method.parameters),
        "REPORTED": THETA + reported_plane(method),
        "ROWS": 1 if single_row else TILE_ROWS if layout == ABREAST else LANES,
        "ABREAST": layout == ABREAST,
        "ALONE": alone,
        "ELEMENTWISE": elementwise,
    }
    for part in (*_SHARED, *_PARTS[layout], loops.add_to_average):
        own[part.__name__] = _part(part, own)
    own["make_update"] = _part(_UPDATES_BY_LAYOUT[layout][type(method)], own)
    # Pasted into its caller, so that LLVM goes through the whole loop once.
    loop = rebound(loops.run_searches if searches else loops.run_batches, vars(loops) | own)
    run_reads = rebound(loops.run_reads, vars(loops) | {"run_loop": njit(inline="always")(loop)} | own)
    functions = method.code.digest[:16] + (f"{loss.digest[:16]}{on_lanes:d}" if loss else "")
    return compiled(run_reads, f"_{functions}_{layout}{single_row:d}{alone:d}{elementwise:d}")


def _part(function: Callable[..., Any], own: dict[str, Any]) -> Callable[..., Any]:
    """Kernels that agree on the names that a part uses share it, and so compile sooner."""
    return _shared(function, tuple((name, own[name]) for name in function.__code__.co_names if name in own))


@cache
def _shared(function: Callable[..., Any], names: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    return inlined(rebound(function, function.__globals__ | dict(names)))
