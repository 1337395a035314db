"""What `solve` returns. pandas and matplotlib are imported only by the methods that need them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gdlab.core.descent import history
from gdlab.core.descent.solution import Solution
from gdlab.core.types import Floats
from gdlab.data import Encoding
from gdlab.data.dataset import Classes
from gdlab.data.new_rows import encode_rows
from gdlab.diagnosis import Diagnosis, diagnose
from gdlab.errors import InputError
from gdlab.model import Model

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class History(history.History):
    def to_frame(self) -> "pd.DataFrame":
        """A row for each check, with θ in the columns `theta_0`, `theta_1` and so on."""
        import pandas as pd

        return pd.DataFrame(history_columns(self, theta=True))


def history_columns(checks: history.History, *, theta: bool) -> dict[str, NDArray[Any]]:
    names = ("epoch", "update", "alpha", "cost")
    columns = {name: getattr(checks, name) for name in names} | {checks.distance_name: checks.distance}
    if checks.val_cost is not None:
        columns["val_cost"] = checks.val_cost
    if theta:
        columns |= {f"theta_{j}": values for j, values in enumerate(checks.theta.T)}
    return columns


@dataclass(frozen=True, repr=False)
class Result(Solution):
    """A solution that can explain itself, and predict."""

    encoding: Encoding | None = None
    classes: Classes | None = None
    """What y = 0 and y = 1 stand for."""

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Why the run, or its θ, did not converge, and what to change."""
        found = diagnose(self)
        return found and found.with_fix(self.problem, self.plan)

    @cached_property
    def history(self) -> History:
        return History(**vars(super().history))

    def predict(self, X: Any) -> Floats:
        """hθ(x) for each row of raw columns, given as to `solve`. For `logistic` it is the probability."""
        return self._apply(X)[0]

    def classify(self, X: Any) -> NDArray[Any]:
        """The class of each row, as y named it."""
        if (classes := self._apply(X)[1]) is None:
            raise InputError("This run fitted numbers. Use predict, or solve with objective='logistic'.")
        return np.array(classes)

    def plot(self) -> "Figure":
        """The cost and θ over the epochs. A notebook shows it; elsewhere, use its `savefig`."""
        from gdlab.notebook.figure import result_figure

        return result_figure(self)

    def _repr_html_(self) -> str:
        from gdlab.notebook.table import result_table

        return result_table(self)

    def __repr__(self) -> str:
        theta = np.array2string(self.theta, precision=6, separator=", ", threshold=12)
        return (
            f"Result(outcome={self.outcome!r}, epochs={self.epochs:g}, cost={self.cost:.6g}, theta={theta})"
        )

    def _apply(self, X: Any) -> tuple[Floats, list[Any] | None]:
        if self.encoding is None or self.problem.loss is None:
            raise InputError("This run minimised a plain function, so it has no hypothesis to predict with.")
        if self.outcome == "diverged":
            raise InputError(f"This run diverged, so its θ predicts nothing. {self.diagnosis}")
        model = Model(self.theta, {"link": self.problem.loss.link, "classes": self.classes})
        return model.apply(encode_rows(self.encoding, X))

    # A problem is pickled without its rows, since workers get those apart.

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return vars(self), {"examples": self.problem.examples, "held_out": self.problem.held_out}

    def __setstate__(self, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
        vars(self).update(state[0])
        vars(self.problem).update(state[1])
