"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from typing import Annotated, Any

import typer
from typer import Option
from typer.completion import get_completion_script  # type: ignore[attr-defined]
from typer.core import TyperGroup

from gdlab.cli import comparing, from_configs, housekeeping, reusing, viewing
from gdlab.version import __version__


class _HydraHabits(TyperGroup):
    """A Hydra app has no commands, so `gdlab alpha=0.1` and `gdlab -m alpha=0.1,0.2` mean `gdlab run`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        first = args[0] if args else ""
        if first in ("-sc", "--shell-completion") and (shell := "".join(args[1:]).partition("install=")[2]):
            typer.echo(get_completion_script(prog_name="gdlab", complete_var="_GDLAB_COMPLETE", shell=shell))
            raise typer.Exit
        if args[:1] == ["sweep"]:
            args = [word for word in args if word not in ("-m", "--multirun")]
        elif "=" in first or first.startswith(("~", "-m", "--multirun", "-c", "--c", "--resolve")):
            args = ["run", *args]
        return super().parse_args(ctx, args)


app = typer.Typer(
    help="Which optimizer, α, schedule and batch size reaches the optimum soonest, and why?",
    epilog="Start with: gdlab sweep experiment=batch_vs_sgd",
    no_args_is_help=True,
    cls=_HydraHabits,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"gdlab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (*from_configs.COMMANDS, *comparing.COMMANDS, *viewing.COMMANDS, *reusing.COMMANDS):
    app.command()(command)
app.command("list")(housekeeping.list_options)
app.command()(housekeeping.delete)
