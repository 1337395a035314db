"""Which settings count as one method, in `--best-per` and in the table across datasets."""

from collections.abc import Sequence
from typing import Any

from gdlab.analysis.filtering import gd_option, stored_key, value_of
from gdlab.errors import InputError
from gdlab.records.identity import FOLD, Params
from gdlab.records.run import Run

OPTIMIZER = "optimizer.name"


class Methods:
    """A method is one value for each of the keys. `runs` has one for each setting to be compared."""

    def __init__(self, keys: Sequence[str], runs: Sequence[Run]) -> None:
        self.keys = [stored_key(key, runs) for key in keys if runs]
        for key in {"seed", FOLD}.intersection(self.keys):
            raise InputError(f"A setting's row pools every {key}. To see one, use --where {key}=N.")
        self._splits_gd = OPTIMIZER in self.keys and "batch_size" not in self.keys and _gd_is_several(runs)

    def values(self, params: Params) -> dict[str, Any]:
        values = {key: value_of(params, key) for key in self.keys}
        if self._splits_gd and (option := gd_option(params)):
            values[OPTIMIZER] = option
        return values

    def of(self, params: Params) -> str:
        """As text, since a value may be a list."""
        return repr(self.values(params))


def _gd_is_several(runs: Sequence[Run]) -> bool:
    """Whether `batch`, `sgd` and `minibatch` are rivals. They are not if others share their batch sizes."""
    sizes: dict[str, set[object]] = {}
    for run in runs:
        sizes.setdefault(run.params[OPTIMIZER], set()).add(run.params.get("batch_size", "full"))
    own = sizes.pop("gd", {"full"})
    return own != {"full"} and not any(len(other) > 1 or other == own for other in sizes.values())
