"""A run's checks, as columns."""

from dataclasses import dataclass

from gdlab.core.types import Floats, Integers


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

    def arrival(self, tol: float, patience: int, stops_early: bool = True) -> int | None:
        """The row at which the run converges under this `tol`, if it does."""
        from gdlab.core.monitor import NEVER, replay  # Reading a history should not need Numba.

        row = replay(self.check, self.distance.copy(), self.worst_distance.copy(), tol, patience, stops_early)
        return None if row == NEVER else row

    def decades(self, patience: int, stops_early: bool) -> dict[str, float]:
        """The epochs that the run takes to converge with `tol` at 1e-1, 1e-2 and so on."""
        epochs = {}
        for power in range(1, 17):
            if (row := self.arrival(float(name := f"1e-{power}"), patience, stops_early)) is None:
                break
            epochs[name] = float(self.epoch[row])
        return epochs
