"""A history as `history.csv`, and back."""

import numpy as np
import orjson

from gdlab.core.descent.history import History
from gdlab.errors import InputError
from gdlab.records.names import HISTORY_FILE
from gdlab.records.record import MOST_THETAS


def history_to_csv(history: History) -> bytes:
    name = history.distance_name
    columns = {
        "step": history.check,
        "epoch": history.epoch,
        "update": history.update,
        "alpha": history.alpha,
        "cost": history.cost,
        name: history.distance,
    }
    if history.check[-1] >= len(history):
        columns[f"worst_{name}"] = history.worst_distance
    if history.val_cost is not None:
        columns["val_cost"] = history.val_cost
    theta = history.theta[:, :MOST_THETAS]
    header = ",".join([*columns, *(f"theta_{j}" for j in range(theta.shape[1]))])
    # orjson writes the shortest exact decimals, many times faster than Python does.
    rows = orjson.dumps(np.column_stack([*columns.values(), theta]), option=orjson.OPT_SERIALIZE_NUMPY)
    return b"\n".join([header.encode(), *rows[2:-2].split(b"],["), b""])


def history_from_csv(content: bytes, source: str = HISTORY_FILE) -> History:
    try:
        header, _, rows = content.rstrip().partition(b"\n")
        names = header.decode().rstrip().split(",")
        # One flat list is read twice as fast as a list for each row.
        cells = orjson.loads(b"[" + rows.replace(b"\n", b",") + b"]")
        table = np.fromiter(cells, np.float64, len(cells)).reshape(rows.count(b"\n") + 1, len(names))
        columns = dict(zip(names, table.T, strict=True))
        name = "gap" if "gap" in columns else "gradient_norm"
        return History(
            check=columns["step"].astype(np.int64),
            epoch=columns["epoch"],
            update=columns["update"].astype(np.int64),
            alpha=columns["alpha"],
            cost=columns["cost"],
            distance=columns[name],
            worst_distance=columns.get(f"worst_{name}", columns[name]),
            val_cost=columns.get("val_cost"),
            theta=table[:, names.index("theta_0") :],
            has_gap=name == "gap",
        )
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} is damaged or is not a history of gdlab's ({error}).") from error
