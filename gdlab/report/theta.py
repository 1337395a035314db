"""A run's θ beside θ*, as a table."""

from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.report.figures.scales import number
from gdlab.report.page import MOST_ROWS, Listing, Row, top_rows


def theta_listing(title: str, run: Run, record: Record, most: int = MOST_ROWS) -> Listing | None:
    if record.theta is None:
        return None
    columns = {
        "θ": record.theta,
        "θ*": record.optimum_theta,
        "θ, normalised": record.theta_normalized if record.preprocessing else None,
    }
    known = {heading: values[:most] for heading, values in columns.items() if values}
    names = ["(intercept)"] * (len(record.theta) - len(record.features)) + record.features
    rows = [
        Row([name, *(number(value, 7) for value in values)], prominent=index < top_rows(len(names)))
        for index, (name, *values) in enumerate(zip(names[:most], *known.values(), strict=True))
    ]
    return Listing(title, ["", *known], rows, len(names) - len(rows), f"gdlab reproduce {run.id[:8]} --json")
