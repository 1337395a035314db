"""The data as the solver gets it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from gdlab.core.types import Floats
from gdlab.data.design.encoding import Encoding
from gdlab.data.tables.rounding import rounded_digest
from gdlab.digests import value_digest

Classes = tuple[str | float, str | float]
"""What y = 0 and y = 1 stand for."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """X is C-contiguous float64 in the data's own units: not normalised, and without a column of ones."""

    X: Floats
    y: Floats
    X_val: Floats | None
    y_val: Floats | None
    features: tuple[str, ...]
    target: str
    encoding: Encoding
    notes: tuple[str, ...]
    source: str
    classes: Classes | None = None
    partition: str | None = None
    """With folds: a digest of the targets in the table's order, which is the same whichever is held out."""

    @cached_property
    def digest(self) -> str:
        """A digest of the numbers and the feature names, whatever file or form they came in."""
        arrays = self._arrays
        state = hashlib.sha256(json.dumps([self.features, [array.shape for array in arrays]]).encode())
        for array in arrays:
            state.update(array.data)
        return state.hexdigest()[:32]

    @cached_property
    def rounded_digest(self) -> str:
        """The same, but blind to the last digits, which another processor would compute otherwise."""
        return value_digest([self.features, *map(rounded_digest, self._arrays)])

    @property
    def _arrays(self) -> list[Floats]:
        return [array for array in (self.X, self.y, self.X_val, self.y_val) if array is not None]
