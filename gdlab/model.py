"""A fitted hypothesis: all that predicting from raw columns needs, and no training data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gdlab.core import hypothesis
from gdlab.core.types import Floats
from gdlab.data import Encoding
from gdlab.data.dataset import Classes


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    theta: Floats
    """In the data's own units."""
    link: str
    classes: Classes | None

    def predict(self, X: Floats) -> Floats:
        """hθ(x) for each row of a design matrix. A row with a missing number gives NaN."""
        with np.errstate(all="ignore"):
            return hypothesis.LINKS[self.link](hypothesis.predict(self.theta, X))

    def classify(self, X: Floats) -> list[Any]:
        """The class of each row of a design matrix. A row with a missing number gives None."""
        assert self.classes
        z = hypothesis.predict(self.theta, X)
        return list(np.array([*self.classes, None], dtype=object)[np.where(np.isnan(z), 2, z > 0)])
