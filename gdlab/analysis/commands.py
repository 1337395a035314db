"""The commands that a leaderboard prints. Each gives its run's result."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gdlab.config import folders
from gdlab.errors import InputError
from gdlab.records.run import Run


def commands_for(runs: Sequence[Run]) -> list[str | None]:
    """The stored command while the YAML files are as they were, and otherwise a corrected one, if any."""
    commands: list[str | None] = [None] * len(runs)
    by_folder: dict[Path | None, dict[int, list[str]]] = {}
    for index, run in enumerate(runs):
        with suppress(ValueError, IndexError):  # MLflow may have cut it short.
            words = shlex.split(run.command)[2:]
            named = words[:1] == ["--config-dir"]
            by_folder.setdefault(Path(words[1]) if named else None, {})[index] = words[2 if named else 0 :]
    for config_dir, overrides in by_folder.items():
        with suppress(InputError):
            files = folders.files_digest(config_dir)
            for index in overrides:
                if files and runs[index].config_files == files:
                    commands[index] = runs[index].command
            if doubtful := {index: texts for index, texts in overrides.items() if not commands[index]}:
                for index, command in _corrected(runs, doubtful, config_dir).items():
                    commands[index] = command
    return commands


def _corrected(
    runs: Sequence[Run], overrides: dict[int, list[str]], config_dir: Path | None
) -> dict[int, str]:
    # Hydra is slow to import, and seldom needed here.
    from gdlab.config.composer import composer
    from gdlab.config.pinning import pinned_overrides
    from gdlab.config.request import run_command

    with composer(config_dir) as hydra:
        pinned = {index: pinned_overrides(hydra, texts, runs[index]) for index, texts in overrides.items()}
    return {index: run_command(texts, config_dir) for index, texts in pinned.items() if texts is not None}
