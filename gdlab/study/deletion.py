"""Remove experiments and runs, and rank what remains."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gdlab.errors import GdlabError
from gdlab.records.run import Run
from gdlab.tracking import Store, lookup
from gdlab.tracking.registry import Registry
from gdlab.tracking.store import ModelVersion
from gdlab.ui.publishing import publish, withdraw

_MOST_NAMED = 5


@dataclass(frozen=True)
class Deletion:
    experiments: dict[str, list[str]]
    """The ids of each one's runs."""
    runs: list[Run]
    versions: list[ModelVersion] = field(default_factory=list)
    """The registered models whose files go with the runs."""

    @property
    def run_ids(self) -> list[str]:
        return [run.id for run in self.runs] + [each for ids in self.experiments.values() for each in ids]

    def __str__(self) -> str:
        parts = [
            f"the experiment '{name}' ({len(ids):,} run{'s' * (len(ids) != 1)})"
            for name, ids in self.experiments.items()
        ]
        parts += [f"run {run.id[:8]} ({run.name}) of '{run.experiment}'" for run in self.runs[:_MOST_NAMED]]
        if len(self.runs) > _MOST_NAMED:
            parts.append(f"{len(self.runs) - _MOST_NAMED:,} more")
        parts += [f"version {each.number} of the registered model '{each.name}'" for each in self.versions]
        return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def choose(store: Store, targets: Sequence[str]) -> Deletion:
    """Each target is an experiment's name, or else the start of a run id. Nothing is removed yet."""
    experiments, runs = {}, {}
    for target in targets:
        if (ids := store.all_run_ids(target)) is not None:
            experiments[target] = ids
        elif isinstance(run := lookup.find_either(store, target), Run):
            runs[run.id] = run
    chosen = Deletion(experiments, [run for run in runs.values() if run.experiment not in experiments])
    doomed = set(chosen.run_ids)
    versions = sorted(store.model_versions(chosen.run_ids))
    return replace(chosen, versions=[each for each in versions if doomed & set(str(each.source).split("/"))])


def delete(store: Store, chosen: Deletion) -> list[str]:
    """Returns notes on what remains."""
    if chosen.versions:
        Registry(store).delete(chosen.versions)
    notes = store.delete(chosen.run_ids, list(chosen.experiments))
    for experiment in {*chosen.experiments, *(run.experiment for run in chosen.runs)}:
        try:
            if store.experiment_id(experiment) and not publish(store, experiment).boards:
                withdraw(store, experiment)
        except GdlabError as error:
            notes.append(f"MLflow may still show the earlier ranks of '{experiment}'. {error}")
    return notes
