"""Remove experiments and runs, and rank what remains."""

from collections.abc import Sequence
from dataclasses import dataclass

from gdlab.errors import GdlabError
from gdlab.records.run import Run
from gdlab.tracking import Store, lookup
from gdlab.ui.publishing import publish, withdraw

_MOST_NAMED = 5


@dataclass(frozen=True)
class Deletion:
    experiments: dict[str, list[str]]
    """The ids of each one's runs."""
    runs: list[Run]

    def __str__(self) -> str:
        parts = [
            f"the experiment '{name}' ({len(ids):,} run{'s' * (len(ids) != 1)})"
            for name, ids in self.experiments.items()
        ]
        parts += [f"run {run.id[:8]} ({run.name}) of '{run.experiment}'" for run in self.runs[:_MOST_NAMED]]
        if len(self.runs) > _MOST_NAMED:
            parts.append(f"{len(self.runs) - _MOST_NAMED:,} more")
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def choose(store: Store, targets: Sequence[str]) -> Deletion:
    """Each target is an experiment's name, or else the start of a run id. Nothing is removed yet."""
    experiments, runs = {}, {}
    for target in targets:
        if (ids := store.all_run_ids(target)) is not None:
            experiments[target] = ids
        elif isinstance(run := lookup.find_either(store, target), Run):
            runs[run.id] = run
    return Deletion(experiments, [run for run in runs.values() if run.experiment not in experiments])


def delete(store: Store, chosen: Deletion) -> list[str]:
    """Returns notes on what remains."""
    ids = [run.id for run in chosen.runs] + [each for ids in chosen.experiments.values() for each in ids]
    notes = store.delete(ids, list(chosen.experiments))
    for experiment in {*chosen.experiments, *(run.experiment for run in chosen.runs)}:
        try:
            if store.experiment_id(experiment) and not publish(store, experiment).boards:
                withdraw(store, experiment)
        except GdlabError as error:
            notes.append(f"MLflow may still show the earlier ranks of '{experiment}'. {error}")
    return notes
