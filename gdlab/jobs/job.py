"""A job is one run to make: its config, its problem, its plan, and its identity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gdlab.config.run_config import RunConfig
from gdlab.core.descent.driver import Group
from gdlab.core.descent.plan import Plan, make_plan
from gdlab.core.problems.problem import Problem
from gdlab.digests import digest
from gdlab.jobs.loading import LoadedProblem, ProblemLoader, as_loaded
from gdlab.jobs.stored_start import with_stored_starts
from gdlab.records import identity
from gdlab.records.inputs import Input
from gdlab.records.labels import Labeller, as_shown
from gdlab.records.run import run_name
from gdlab.version import NUMERICS


@dataclass(frozen=True, slots=True)
class Job:
    config: RunConfig
    loaded: LoadedProblem
    plan: Plan
    code: Mapping[str, tuple[Input, ...]]
    """The user's functions that the run calls, by their role."""
    setting: str
    key: str
    label: str

    @property
    def problem(self) -> Problem:
        return self.loaded.problem

    @property
    def name(self) -> str:
        return run_name(self.label, self.plan.seed)

    @property
    def code_inputs(self) -> tuple[Input, ...]:
        return tuple(each for inputs in self.code.values() for each in inputs)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.loaded.data.inputs if self.loaded.data else ()) + self.code_inputs

    @property
    def code_digests(self) -> dict[str, str]:
        """As a record holds them."""
        own = {
            role: digest(*(each.version.encode() for each in inputs)) for role, inputs in self.code.items()
        }
        return {"solver": f"numerics {NUMERICS}", **own}


def make_jobs(configs: Sequence[RunConfig], loader: ProblemLoader) -> list[Job]:
    """One job for each config. Those that give the same run have the same key."""
    return jobs_on(loader.load(configs), configs, loader)


def jobs_on(
    problems: Sequence[LoadedProblem],
    configs: Sequence[RunConfig],
    loader: ProblemLoader,
    others: Sequence[identity.Params] = (),
) -> list[Job]:
    """The labels also tell these jobs from the `others`, which are settings as shown."""
    configs = with_stored_starts(configs, problems)
    configs = [
        as_loaded(c, each.data.sparse) if each.data else c for c, each in zip(configs, problems, strict=True)
    ]
    plans = [make_plan(config.settings, each.problem) for config, each in zip(configs, problems, strict=True)]
    settings = [
        identity.setting_id(c.params, each.problem.m, each.problem.nonzeros)
        for c, each in zip(configs, problems, strict=True)
    ]
    firsts = {}
    for config, loaded, plan, setting in zip(configs, problems, plans, settings, strict=True):
        if (loaded, setting) not in firsts:
            firsts[loaded, setting] = as_shown(config.params, plan.alpha, plan.noisy)
    labeller = Labeller([*firsts.values(), *others])
    labels = {row: labeller.label(shown) for row, shown in firsts.items()}

    jobs = []
    for config, loaded, plan, setting in zip(configs, problems, plans, settings, strict=True):
        code = loader.code_inputs.of(config, loaded.problem, plan)
        versions = [each.version for inputs in code.values() for each in inputs]
        parts = [NUMERICS, setting, loaded.id, loaded.data and loaded.data.key, plan.seed, versions]
        key = digest(repr(parts).encode())
        jobs.append(Job(config, loaded, plan, code, setting, key, labels[loaded, setting]))
    return jobs


def compile_users_rules(jobs: Sequence[Job]) -> None:
    """So that a mistake shows before anything is written."""
    for job in {
        job.plan.method: job for job in jobs if "optimizer" in job.code and job.plan.compiled
    }.values():
        Group(job.problem, {0: job.plan}).start()
