"""A job is one run to make: its config, its problem, and what tells it apart from other runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from gdlab.config.keys import flatten
from gdlab.config.overrides import spelled
from gdlab.config.problems import Site, Workbench
from gdlab.config.run_config import RunConfig
from gdlab.core.driver import Descent
from gdlab.core.least_squares import LeastSquares
from gdlab.core.plan import Plan, make_plan
from gdlab.core.settings import DEFAULTS
from gdlab.plugins import code
from gdlab.tracking.colors import palette
from gdlab.version import NUMERICS

_ALWAYS_IN_LABEL = {key: DEFAULTS[key] for key in ("shuffle", "init", "l2", "average")} | {
    "schedule.name": "constant",
    "schedule.warmup": 0,
    "dataset.normalize": True,
    "dataset.intercept": True,
    "dataset.degree": 1,
}
"""A label names these keys whenever they have another value, and other keys if the sweep varies them."""
_NEVER_IN_LABEL = ("optimizer.name", "batch_size", "alpha", "alpha_scale", "seed")


@dataclass(frozen=True, slots=True)
class Job:
    config: RunConfig
    site: Site
    plan: Plan
    key: str
    setting: str
    point: str
    label: str
    color: str

    @property
    def name(self) -> str:
        return self.label if self.plan.seed is None else f"{self.label} seed={self.plan.seed}"

    @property
    def source(self) -> str:
        """The same for all runs on one problem as configured, whatever its file held at the time."""
        tree, data = self.config.tree, self.site.data
        return _digest(
            [
                tree.get("dataset"),
                tree.get("objective"),
                self.plan.settings.l2,
                len(self.plan.start) if data is None else data.path,
            ]
        )

    @property
    def has_user_code(self) -> bool:
        return bool(user_code(self))


def make_jobs(configs: Sequence[RunConfig], workbench: Workbench) -> list[Job]:
    """One job for each config. Those that give the same run have the same key."""
    sites = workbench.sites(configs)
    plans = [
        make_plan(c.settings, site.problem, site.examples) for c, site in zip(configs, sites, strict=True)
    ]
    _compile_user_rules(sites, plans)
    settings = [_setting(site, plan) for site, plan in zip(sites, plans, strict=True)]
    firsts: dict[str, int] = {}
    for index, setting in enumerate(settings):
        firsts.setdefault(setting, index)
    flat = {setting: flatten(configs[index].tree) for setting, index in firsts.items()}
    varying = _varying(list(flat.values()))
    labels = {setting: _label(values, plans[firsts[setting]], varying) for setting, values in flat.items()}
    colors = dict(zip(flat, palette(len(flat)), strict=True))
    return [
        Job(
            config,
            site,
            plan,
            _digest([setting, plan.seed]),
            setting,
            _point(config, site, plan),
            labels[setting],
            colors[setting],
        )
        for config, site, plan, setting in zip(configs, sites, plans, settings, strict=True)
    ]


def distinct(jobs: Sequence[Job]) -> list[Job]:
    first: dict[str, Job] = {}
    for job in jobs:
        first.setdefault(job.key, job)
    return list(first.values())


def user_code(job: Job) -> dict[str, str]:
    """The digest of each function of the user's that the run calls."""
    used = {"optimizer": job.plan.pace.rule.code, "schedule": job.plan.schedule.code}
    if not isinstance(job.site.problem, LeastSquares):
        used["objective"] = job.site.problem.objective.code
    return {role: function.digest for role, function in used.items() if not function.built_in}


def _compile_user_rules(sites: Sequence[Site], plans: Sequence[Plan]) -> None:
    """So that a mistake shows before anything is written."""
    rules = {plan.pace.rule: (site, plan) for site, plan in zip(sites, plans, strict=True)}
    for rule, (site, plan) in rules.items():
        if not rule.code.built_in:
            Descent(site.problem, {0: plan}).start(site.problem, site.examples)


def _setting(site: Site, plan: Plan) -> str:
    """A digest of the data, the code and only those settings that affect the result, but for the seed."""
    normalize = isinstance(site.problem, LeastSquares) and site.problem.normalize
    return _digest([NUMERICS, site.digest, normalize, plan.essence()])


def _point(config: RunConfig, site: Site, plan: Plan) -> str:
    """A digest of the config as written, which outlasts edits to the data and the code."""
    batch_size = plan.pace.batch_size if plan.pace.noisy else None
    written = {**config.tree, "seed": plan.seed, "batch_size": batch_size, "alpha": plan.settings.alpha}
    return _digest([written, site.data.path if site.data else None])


def _digest(value: Any) -> str:
    return code.digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def _varying(configs: Sequence[Mapping[str, Any]]) -> set[str]:
    seen: dict[str, Any] = {}
    return {
        key for config in configs for key, value in config.items() if seen.setdefault(key, value) != value
    }


def _label(values: Mapping[str, Any], plan: Plan, varying: set[str]) -> str:
    words = [plan.optimizer.name]
    if "dataset.name" in values:
        words.append(f"batch={plan.pace.batch_size if plan.pace.noisy else 'full'}")
    words.append(f"α={plan.alpha:.4g}")
    defaults = _ALWAYS_IN_LABEL | {
        f"{group}.{name}": default
        for group, function in (("optimizer", plan.pace.rule.code), ("schedule", plan.schedule.code))
        for name, default in code.signature(function.function)
    }
    for key, value in values.items():
        named = value != defaults[key] if key in defaults else key in varying
        if named and key not in _NEVER_IN_LABEL and not key.endswith(".function"):
            text = (
                value
                if isinstance(value, str)
                else f"{value:.4g}"
                if isinstance(value, float)
                else spelled(value)
            )
            words.append(text if key.endswith(".name") else f"{key.rpartition('.')[2]}={text}")
    return " ".join(words)[:200]
