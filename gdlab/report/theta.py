"""A run's θ beside θ*, as a table."""

from gdlab.records.record import Record
from gdlab.records.run import Run
from gdlab.records.theta_table import theta_table, whole_theta_call
from gdlab.report.figures.scales import number
from gdlab.report.page import MOST_ROWS, Listing, Row, top_rows


def theta_listing(title: str, run: Run, record: Record, most: int = MOST_ROWS) -> Listing | None:
    if (table := theta_table(record)) is None:
        return None
    names, columns = table.names[:most], [values[:most] for values in table.columns.values()]
    rows = [
        Row([name, *(number(value, 7) for value in values)], prominent=index < top_rows(len(table.names)))
        for index, (name, *values) in enumerate(zip(names, *columns, strict=True))
    ]
    command = f"gdlab reproduce {run.id[:8]} --json"
    if record.wide:
        title, command = f"{title}: the largest", whole_theta_call(run.id)
    return Listing(title, ["", *table.columns], rows, table.size - len(rows), command)
