"""What all parts of the compiled loop share: its arrays, and the constants of each compiled copy."""
# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators

from typing import Any, NamedTuple

from gdlab.core.jit.compiling import inlined
from gdlab.core.jit.lanes import ahead

GRADIENT, OLDER_SUM, NEWER_SUM, THETA = range(4)
"""The planes of `state`, each with a row per run. The method's memory follows θ."""
TILE_ROWS = 32
"""The most rows that are read at once."""
LOOK_AHEAD = 32
"""How many rows early a shuffled row is asked for. `order` has that many spare entries."""

# `kernel_for` gives each compiled copy its own values for these.
rule: Any = None
adapted_rule: Any = None
terms: Any = None
make_update: Any = None
run_loop: Any = None
VECTORS, PARAMETERS, ROWS, REPORTED = 1, 0, 1, THETA
ABREAST = ALONE = ELEMENTWISE = Y_IN_DOT_PRODUCT = NEEDS_COST = True


class Facts(NamedTuple):
    """What stays the same throughout a run."""

    batch_size: int
    row_weight: float
    seed: int
    sampling: int
    average: bool
    loss_parameters: Any
    cost_offset: float
    """What the summary rows leave out of the cost."""
    lowest: float
    has_penalty: bool


class Workspace(NamedTuple):
    """Pointers to the loop's arrays, with their sizes."""

    rows: Any
    """If they are sparse, their non-zeros, which the next three go with."""
    starts: Any
    columns: Any
    targets: Any
    order: Any
    ordered_epoch: Any
    tile: Any
    errors: Any
    costs: Any
    state: Any
    numbers: Any
    parameters: Any
    free: Any
    penalty: Any
    penalised: Any
    m: int
    runs: int
    size: int
    width: int
    cycle: int
    """For SVRG, the epochs from one snapshot to the next; otherwise 0."""
    facts: Facts
    random: Any


@inlined
def row(space, position):
    return ahead(space.rows, space.order[position] * space.width)


@inlined
def plane(space, number, run):
    return ahead(space.state, (number * space.runs + run) * space.width)
