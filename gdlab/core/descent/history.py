"""A run's checks, as columns."""

from dataclasses import dataclass
from typing import NamedTuple

from gdlab.core.types import Floats, Integers


class Goal(NamedTuple):
    """What a run must do to count as converged."""

    tol: float
    patience: int
    forgives_spikes: bool
    """Whether the mean gap counts, as for a noisy run, and not each one."""
    stops_early: bool
    """False for a run that is bound to rebound: it uses all its epochs, so that no passing stay counts."""


@dataclass(frozen=True)
class History:
    """A row for each kept check. Row 0 is the start."""

    check: Integers
    epoch: Floats
    update: Integers
    alpha: Floats
    """The α of the update that comes next."""
    cost: Floats
    distance: Floats
    """The gap or, where no optimum is known, the gradient's norm."""
    worst_distance: Floats
    """The greatest distance since the previous row, which differs only where checks were thinned out."""
    val_cost: Floats | None
    theta: Floats
    """In the data's own units."""
    has_gap: bool

    @property
    def gap(self) -> Floats | None:
        return self.distance if self.has_gap else None

    @property
    def distance_name(self) -> str:
        return "gap" if self.has_gap else "gradient_norm"

    def __len__(self) -> int:
        return len(self.check)

    def arrival(self, goal: Goal) -> int | None:
        """The row at which a run with this goal converges, if it does."""
        from gdlab.core.descent.stopping import arrival_row  # Reading a history should not need Numba.

        return arrival_row(goal, self.check, self.distance, self.worst_distance)

    def decades(self, goal: Goal) -> dict[str, float]:
        """The epochs that the run takes to converge with `tol` at 1e-1, 1e-2 and so on."""
        epochs = {}
        for power in range(1, 17):
            name = f"1e-{power}"
            if (row := self.arrival(goal._replace(tol=float(name)))) is None:
                break
            epochs[name] = float(self.epoch[row])
        return epochs
