"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from gdlab.cli.completion import complete_override
from gdlab.errors import InputError

Overrides = Annotated[
    list[str] | None,
    Argument(
        metavar="KEY=VALUE",
        help="Hydra overrides. `--cfg job` shows every key.",
        show_default=False,
        autocompletion=complete_override,
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Csv = Annotated[bool, Option("--csv", help="Print the leaderboard as CSV.")]
Cfg = Annotated[Literal["job"] | None, Option("--cfg", "-c", help="Print the config and do nothing.")]
ConfigDir = Annotated[
    Path | None, Option("--config-dir", "-cd", metavar="FOLDER", help="A further folder of configs.")
]
ConfigPath = Annotated[
    Path | None, Option("--config-path", "-cp", metavar="FOLDER", help="The same, and it wins over that one.")
]
ConfigName = Annotated[
    str | None,
    Option("--config-name", "-cn", metavar="NAME", help="The primary config, in place of `config`."),
]
Resolve = Annotated[bool, Option("--resolve", help="With --cfg, fill in the interpolations.")]
Uri = Annotated[
    str | None,
    Option(
        "--uri",
        "--tracking-uri",
        metavar="URI",
        help="The store. By default MLFLOW_TRACKING_URI, else outputs/mlflow.db.",
    ),
]
Experiment = Annotated[
    str | None, Argument(metavar="NAME", help="An experiment. By default the latest.", show_default=False)
]
Where = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Only these runs. VALUE may be a sweep or an interval. Repeatable."),
]
Trust = Annotated[bool, Option("--trust", help="Run the Python code that the record names.")]
Data = Annotated[Path | None, Option("--data", metavar="PATH", help="Where the run's data file is now.")]


def one_format(**asked: bool) -> str | None:
    """The name of the option that is set, if any."""
    chosen = [name for name, given in asked.items() if given]
    if len(chosen) > 1:
        raise InputError(f"Choose one of --{chosen[0]} and --{chosen[1]}.")
    return chosen[0] if chosen else None
