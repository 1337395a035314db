"""The commands that keep order: what there is, and removing it."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from gdlab.cli.options import ConfigDir, Json, Uri
from gdlab.cli.terminal import explained, notice, printable, say, say_json, say_table
from gdlab.errors import GdlabError, InputError

if TYPE_CHECKING:
    from gdlab.tracking.lookup import StoredExperiment


def list_options(json: Json = False, config_dir: ConfigDir = None, uri: Uri = None) -> None:
    """List the datasets, optimizers, schedules, objectives and experiments, and what is stored."""
    with explained():
        from gdlab.config import folders

        files = folders.config_files(folders.ConfigSource.of(config_dir))
        offer = {
            f"{group}s": {
                name: folders.description(path) for name, path in folders.options(files, group).items()
            }
            for group in folders.GROUPS
        }
        stored = _stored_experiments(uri)
    if json:
        return say_json({**offer, "stored": stored})
    for group, options in offer.items():
        say(f"{group.removesuffix('s')}=", "bold")
        say_table(["", ""], list(options.items()), left=[0, 1])
    if stored:
        say("Stored experiments", "bold")
        rows = [
            [each.name, f"{each.runs:,}", f"{each.last_used:%Y-%m-%d %H:%M}" if each.last_used else ""]
            for each in stored
        ]
        say_table(["name", "runs", "last used"], rows, left=[0, 2])
    return None


def delete(
    targets: Annotated[
        list[str], Argument(metavar="NAME|RUN...", help="Experiments, or run ids.", show_default=False)
    ],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    uri: Uri = None,
) -> None:
    """Remove experiments or runs for good, and free their disk."""
    with explained():
        from gdlab.study import deletion
        from gdlab.tracking import open_store

        with open_store(uri, create=False) as store:
            chosen = deletion.choose(store, targets)
            if not yes:
                _ask(f"{chosen} from {store.location}")
            notes = deletion.delete(store, chosen)
    say(f"Deleted {chosen}.")
    for note in notes:
        notice(note)


def _ask(what: str) -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError(f"This would delete {what}. There is no terminal to ask on: add --yes.")
    if not typer.confirm(printable(f"Delete {what}? This cannot be undone."), err=True):
        notice("Nothing is deleted.")
        raise typer.Exit(1)


def _stored_experiments(uri: str | None) -> list["StoredExperiment"]:
    from gdlab.tracking import lookup, open_store
    from gdlab.tracking.location import NothingStored

    try:
        with open_store(uri, create=False) as store:
            return lookup.stored_experiments(store)
    except NothingStored:
        return []
    except GdlabError as error:
        if uri:
            raise
        notice(f"The stored experiments are not listed. {error}")
        return []
