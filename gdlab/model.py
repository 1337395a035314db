"""A trained hypothesis with its preprocessing. It is also the loader module of a logged MLflow model.

That model carries a copy of this module and of those that it imports. So import each name from the module
that defines it, and keep to the libraries in `REQUIREMENTS`.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gdlab.core import hypothesis
from gdlab.core.types import Floats
from gdlab.data.design.encoding import Encoding
from gdlab.data.tables.frames import as_table

REQUIREMENTS = ("mlflow", "numpy", "pandas", "polars", "psutil", "scipy")


@dataclass(frozen=True, eq=False)
class Model:
    """θ and `preprocessing` are a record's. The other two say how to read cells, as in `dataset`."""

    theta: Floats
    preprocessing: Mapping[str, Any]
    na_values: list[str] = field(default_factory=list)
    decimal: str | None = None

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.from_json(self.preprocessing["encoding"])

    @property
    def classes(self) -> list[Any] | None:
        return self.preprocessing.get("classes")

    def to_json(self) -> str:
        """For sparse data, only the non-zero θⱼ are listed."""
        theta: list[float] | dict[str, Any]
        if self.encoding.sparse:
            at = np.flatnonzero(self.theta)
            theta = {"size": len(self.theta), "indices": at.tolist(), "values": self.theta[at].tolist()}
        else:
            theta = self.theta.tolist()
        content = {each.name: getattr(self, each.name) for each in fields(self)} | {"theta": theta}
        return json.dumps(content, indent=None if self.encoding.sparse else 2)

    def apply(self, X: Floats) -> tuple[Floats, list[Any] | None]:
        """hθ(x) and, for a classifier, the class. A row with a missing number gives NaN, and None."""
        z = hypothesis.predict(self.theta, X)
        with np.errstate(all="ignore"):
            predictions = hypothesis.LINKS[self.preprocessing.get("link", "identity")](z)
        if not self.classes:
            return predictions, None
        labels = np.array([*self.classes, None], dtype=object)
        return predictions, labels[np.where(np.isnan(z), 2, z > 0)].tolist()

    def predict(self, frame: Any) -> Any:
        """What MLflow calls, with a pandas data frame of raw columns or, for a run on one, a SciPy matrix."""
        import pandas as pd

        # pandas parses dates and booleans, which as a category's levels are text.
        levelled = [raw.name for raw in self.encoding.inputs if raw.levels]
        parsed = {name: frame[name].astype(str) for name in levelled if frame[name].dtype.kind in "bM"}
        table = as_table(dict(frame.items()) | parsed if parsed else frame, "The input")
        table = replace(table, decimal=self.decimal or table.decimal)
        predictions, classes = self.apply(self.encoding.encode_table(table, tuple(self.na_values)))
        if classes is None:
            return predictions
        index = getattr(frame, "index", None)
        return pd.DataFrame({"prediction": predictions, "class": classes}, index=index)


def _load_pyfunc(path: str) -> Model:
    content = json.loads(Path(path).read_bytes())
    if isinstance(listed := content.pop("theta"), list):
        return Model(np.array(listed), **content)
    theta = np.zeros(listed["size"])
    theta[listed["indices"]] = listed["values"]
    return Model(theta, **content)
