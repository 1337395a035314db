"""What a report draws on: stored histories, and problems rebuilt from records. A record is only data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from gdlab.analysis.figures.cast import Entrant
from gdlab.analysis.figures.curves import Trajectory
from gdlab.config.problems import Site, Workbench
from gdlab.config.recorded import recorded_config
from gdlab.config.run_config import Parser, RunConfig
from gdlab.core import theory
from gdlab.core.history import History
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan, make_plan
from gdlab.core.step_size import Limit
from gdlab.core.types import Floats
from gdlab.errors import GdlabError, InputError
from gdlab.tracking import Store
from gdlab.tracking.lookup import read_history, read_record
from gdlab.tracking.record import Run

MOST_SEEDS = 25
"""That a band is drawn over."""


@dataclass(frozen=True)
class Rebuilt:
    """A run's problem and plan, as they were when it ran."""

    config: RunConfig
    site: Site
    plan: Plan

    @property
    def limit(self) -> Limit | None:
        """For this rule and batch size. A plain function has no one curvature, and so no limit."""
        problem, plan = self.site.problem, self.plan
        if not isinstance(problem, LeastSquares):
            return None
        return plan.pace.rule.steps.limit(plan.landscape(problem), plan.optimizer.parameters)

    @property
    def predictable(self) -> bool:
        plan = self.plan
        steady = plan.pace.rule.plain and plan.schedule.constant and not plan.pace.average
        return steady and isinstance(self.site.problem, LeastSquares)

    def predicted_gap(self, epochs: Floats) -> Floats:
        problem, plan = self.site.problem, self.plan
        assert isinstance(problem, LeastSquares)
        updates = epochs * problem.m / plan.pace.batch_size  # A short last batch counts by its share.
        return theory.modes(problem, plan.start).gap_after(plan.alpha, updates)


class Evidence:
    """What cannot be had is None, with the reason in `omissions`."""

    def __init__(self, store: Store, data: Path | None, trust: bool) -> None:
        self.store, self._data, self._trust = store, data, trust
        self.omissions: list[str] = []
        self._parser, self._workbench = Parser(), Workbench()
        self._histories: dict[str, History | None] = {}
        self._rebuilt: dict[str, Rebuilt | None] = {}

    def history(self, run: Run) -> History | None:
        if run.id not in self._histories and run.outcome != "failed":
            self._histories[run.id] = None
            with self._excusing("A curve is left out."):
                self._histories[run.id] = read_history(self.store, run)
        return self._histories.get(run.id)

    def rebuilt(self, run: Run) -> Rebuilt | None:
        if run.id not in self._rebuilt and run.outcome != "failed":
            self._rebuilt[run.id] = None
            with self._excusing("Paths, theory and the fit need the data and code, and are left out."):
                self._rebuilt[run.id] = self._rebuild(run)
        return self._rebuilt.get(run.id)

    def trajectory(self, entrant: Entrant) -> Trajectory | None:
        """A grey setting is only background, for which one seed will do."""
        runs = entrant.standing.runs[: MOST_SEEDS if entrant.featured else 1]
        if not (histories := list(filter(None, map(self.history, runs)))):
            return None
        one_start = len(runs) == 1 or entrant.standing.params.get("init") != "random"
        rebuilt = self.rebuilt(runs[0]) if entrant.featured and one_start else None
        return Trajectory(
            entrant, histories, rebuilt.predicted_gap if rebuilt and rebuilt.predictable else None
        )

    @contextmanager
    def _excusing(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except GdlabError as error:
            if (omission := f"{consequence} {error}") not in self.omissions:
                self.omissions.append(omission)

    def _rebuild(self, run: Run) -> Rebuilt:
        record = read_record(self.store, run)
        config = recorded_config(self._parser, record.config, record.data, data=self._data, trust=self._trust)
        (site,) = self._workbench.sites([config])
        if site.digest != run.problem:
            raise _changed("data" if site.data else "objective")
        settings = config.settings
        for role, code in (("optimizer", settings.optimizer.rule.code), ("schedule", settings.schedule.code)):
            if (record.code or {}).get(role, code.digest) != code.digest:
                raise _changed(role)
        return Rebuilt(config, site, make_plan(settings, site.problem, site.examples))


def _changed(what: str) -> InputError:
    return InputError(f"The {what} has changed since the run. Run it again for a full report.")
