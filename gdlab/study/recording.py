"""Turn a run's solution into what is stored: its record, and MLflow's params, metrics, tags and artifacts."""

import math
import os
import platform
import re
import subprocess
import time
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any

import numba
import numpy as np

from gdlab.config.files import to_yaml
from gdlab.core.descent.history import History
from gdlab.core.descent.solution import Solution
from gdlab.core.types import Floats, Integers
from gdlab.diagnosis import Diagnosis
from gdlab.jobs.job import Job
from gdlab.records import names
from gdlab.records.entry import Curve, Entry
from gdlab.records.history_file import history_to_csv
from gdlab.records.record import MOST_THETAS, Record, verdict
from gdlab.records.run import Run
from gdlab.records.values import to_param
from gdlab.study.parallel.worker import Failure
from gdlab.version import __version__

MOST_CURVE_POINTS = 300


def make_record(job: Job, solution: Solution | Failure, diagnosis: Diagnosis | None) -> Record:
    problem, data = job.problem, job.loaded.data
    known: dict[str, Any] = {
        "config": dict(job.config.tree),
        "features": list(problem.names),
        "alpha": job.plan.alpha,
        "optimum_cost": problem.optimum_cost,
        "code": job.code_digests,
        "versions": versions(),
        "git_commit": _git_commit(os.getcwd()),  # noqa: PTH109 - called for every run
    }
    if data and problem.examples:
        known["data"] = {
            "digest": data.digest,
            "version": data.version,
            "rows": problem.m,
            "held_out": data.held_out,
            "path": data.path,
        }
        known["preprocessing"] = {
            "target": data.target,
            "encoding": data.encoding,
            "intercept": problem.intercept,
            "mean": problem.examples.normalization.mean.tolist(),
            "std": problem.examples.normalization.std.tolist(),
        }
    if isinstance(solution, Failure):
        return Record(
            "failed", verdict="Failed.", diagnosis=solution.message, traceback=solution.traceback, **known
        )

    history, optimum, convergence = solution.history, solution.optimum_theta, solution.convergence
    return Record(
        solution.outcome,
        theta=history.theta[-1].tolist(),
        theta_normalized=solution.theta_normalized.tolist(),
        optimum_theta=None if optimum is None else optimum.tolist(),
        theta_error=solution.theta_error,
        cost=solution.cost,
        val_cost=None if history.val_cost is None else float(history.val_cost[-1]),
        gap=solution.gap,
        gradient_norm=None if history.has_gap else solution.distance,
        epochs=solution.epochs,
        updates=solution.trace.updates,
        seconds=solution.seconds,
        convergence=vars(convergence) if convergence else None,
        decades=history.decades(job.plan.goal),
        verdict=verdict(solution.outcome, job.plan.goal.tol, (convergence or solution).epochs),
        diagnosis=str(diagnosis) if diagnosis else None,
        fix=diagnosis.fix if diagnosis else None,
        checks_digest=solution.trace.digest,
        **known,
    )


def make_run(
    experiment: str, job: Job, ending: Solution | Failure, record: Record, diagnosis: Diagnosis | None
) -> Run:
    metrics: dict[str, Any] = {"alpha": job.plan.alpha, "batch_size": job.plan.batching.batch_size}
    if isinstance(ending, Solution):
        metrics |= {
            name: getattr(record, name)
            for name in ("cost", "gap", "gradient_norm", "val_cost", "theta_error")
        }
        metrics |= {f"{name}_run": getattr(record, name) for name in ("epochs", "updates", "seconds")}
        metrics |= {"update_seconds": ending.trace.update_seconds, **(record.convergence or {})}
    return Run(
        id=os.urandom(16).hex(),
        experiment=experiment,
        params=job.config.params,
        metrics=_finite(metrics),
        key=job.key,
        setting=job.setting,
        problem=job.loaded.id,
        problem_name=job.loaded.name,
        label=job.label,
        outcome=record.outcome,
        command=job.config.command,
        config_files=job.config.config_files,
        split=job.loaded.data.split if job.loaded.data else None,
        seed=None if job.plan.seed is None else str(job.plan.seed),
        cause=diagnosis.cause if diagnosis else None,
        diagnosis=record.diagnosis,
        color=job.color,
        fix_untried=diagnosis is not None and diagnosis.fix is None,
        noisy=job.plan.noisy,
        stops_early=job.plan.goal.stops_early,
        inputs=job.inputs,
    )


def make_entry(name: str, run: Run, record: Record, history: History | None) -> Entry:
    thetas = {names.THETA.format(j): value for j, value in enumerate((record.theta or [])[:MOST_THETAS])}
    artifacts = {names.CONFIG_FILE: to_yaml(record.config).encode(), names.RESULT_FILE: record.to_json()}
    if history is not None:
        artifacts[names.HISTORY_FILE] = history_to_csv(history)
    description = f"**{record.verdict}** {_markdown_text(record.diagnosis or '')}".strip()
    ended = time.time_ns() // 10**6
    return Entry(
        id=run.id,
        name=name,
        failed=record.outcome == "failed",
        started_ms=ended - round(1000 * (record.seconds or 0)),
        ended_ms=ended,
        params={key: to_param(value) for key, value in run.params.items()},
        tags=run.tags() | {names.DESCRIPTION: description},
        metrics={names.METRICS[short]: value for short, value in run.metrics.items()} | _finite(thetas),
        curves={} if history is None else _curves(history),
        artifacts=artifacts,
    )


def _finite(values: dict[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in values.items() if value is not None and math.isfinite(value)}


@cache
def versions() -> dict[str, str]:
    return {
        "gdlab": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "numba": numba.__version__,
        "machine": f"{platform.system()} {platform.machine()}",
    }


@cache
def _git_commit(folder: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(
            ["git", "rev-parse", "HEAD"], cwd=folder, text=True, stderr=subprocess.DEVNULL
        ).strip()
    return None


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>!#&~|$:@]", r"\\\g<0>", text)


def _curves(history: History) -> dict[str, Curve]:
    columns = {"cost": history.cost, history.distance_name: history.distance, "val_cost": history.val_cost}
    rows = _charted_rows(history.check, history.distance)
    steps = history.check[rows].tolist()
    return {
        names.CURVES[name]: Curve(
            steps, np.nan_to_num(values[rows]).tolist() if name == "val_cost" else values[rows].tolist()
        )
        for name, values in columns.items()
        if values is not None
    }


def _charted_rows(checks: Integers, distance: Floats) -> Integers | slice:
    """Beyond 300 points: the early shape, an even spread, the worst point and the last."""
    if len(checks) <= MOST_CURVE_POINTS:
        return slice(None)
    spread = np.searchsorted(checks, _charted_steps(int(checks[-1])))
    return np.unique(np.append(spread, [distance.argmax(), len(checks) - 1]))


@lru_cache(maxsize=64)
def _charted_steps(last: int) -> Integers:
    """Steps that seeds share though they stop at different times, so that their curves can be averaged."""
    stride = 1 << (last // 200).bit_length()
    spread = np.arange(0, last, stride)
    spread += np.bitwise_count(spread) % 2  # Some are odd, so that a cost that alternates shows it.
    early = np.unique(np.round(50 * 1.25 ** np.arange(40)))
    return np.concatenate(
        [np.arange(50), early[early < min(last, 8 * stride)], spread[spread < last]]
    ).astype(np.int64)
