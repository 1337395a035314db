"""The commands that a leaderboard prints. Each gives its run's result."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

from gdlab.config import folders
from gdlab.config.folders import ConfigSource
from gdlab.errors import InputError
from gdlab.records.run import Run


def commands_for(runs: Sequence[Run]) -> list[str | None]:
    """The stored command while the YAML files are as they were, and otherwise a corrected one, if any."""
    commands: list[str | None] = [None] * len(runs)
    by_source: dict[ConfigSource, dict[int, list[str]]] = {}
    for index, run in enumerate(runs):
        with suppress(ValueError, IndexError):  # MLflow may have cut it short.
            source, texts = ConfigSource.from_command(shlex.split(run.command)[2:])
            by_source.setdefault(source, {})[index] = texts
    for source, overrides in by_source.items():
        with suppress(InputError):
            files = folders.files_digest(source)
            for index in overrides:
                if files and runs[index].config_files == files:
                    commands[index] = runs[index].command
            if doubtful := {index: texts for index, texts in overrides.items() if not commands[index]}:
                for index, command in _corrected(runs, doubtful, source).items():
                    commands[index] = command
    return commands


def _corrected(runs: Sequence[Run], overrides: dict[int, list[str]], source: ConfigSource) -> dict[int, str]:
    # Hydra is slow to import, and seldom needed here.
    from gdlab.config.composer import composer
    from gdlab.config.pinning import pinned_overrides
    from gdlab.config.request import run_command

    with composer(source) as hydra:
        pinned = {index: pinned_overrides(hydra, texts, runs[index]) for index, texts in overrides.items()}
    return {index: run_command(texts, source) for index, texts in pinned.items() if texts is not None}
