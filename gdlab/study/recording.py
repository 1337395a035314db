"""Turn a run's solution into what is stored: its record, and MLflow's params, metrics, tags and artifacts."""

import json
import math
import os
import platform
import subprocess
import time
from contextlib import suppress
from functools import cache
from typing import Any

import numba
import numpy as np

from gdlab.config.files import to_yaml
from gdlab.core.descent.solution import Solution
from gdlab.diagnosis import Diagnosis
from gdlab.jobs.job import Job
from gdlab.records import names
from gdlab.records.abridging import abridged, gaps_to_npz
from gdlab.records.description import description
from gdlab.records.entry import DatasetInput, Entry
from gdlab.records.history_file import history_to_csv
from gdlab.records.labels import subject_name
from gdlab.records.metrics import curves, epoch_curve, theta_metrics
from gdlab.records.record import WIDE_FORMAT, Record, verdict
from gdlab.records.run import Run
from gdlab.records.theta_file import theta_to_npz
from gdlab.records.values import to_param
from gdlab.records.wide import is_wide, largest, starts_from_run
from gdlab.study.parallel.worker import Failure
from gdlab.version import __version__


def make_record(job: Job, solution: Solution | Failure, diagnosis: Diagnosis | None) -> Record:
    problem, data, wide = job.problem, job.loaded.data, is_wide(job.problem)
    features = problem.values_in_history - problem.intercept
    known: dict[str, Any] = {
        "config": dict(job.config.tree),
        "features": list(problem.names[:features]),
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
            "mean": problem.examples.normalization.mean[:features].tolist(),
            "std": problem.examples.normalization.std[:features].tolist(),
        }
        if problem.loss and (problem.loss.link != "identity" or problem.loss.target == "classes"):
            classes = data.classes if problem.loss.target == "classes" else None
            known["preprocessing"] |= {"link": problem.loss.link, "classes": classes and list(classes)}
    if wide:
        del known["preprocessing"]["encoding"]  # It may name a million levels.
        known |= {"format": WIDE_FORMAT, "wide": {"size": problem.size, "artifact": names.THETA_FILE}}
    if isinstance(solution, Failure):
        message, trace = map(job.config.without_secrets, (solution.message, solution.traceback or ""))
        return Record("failed", verdict="Failed.", diagnosis=message, traceback=trace or None, **known)

    history, convergence = solution.history, solution.convergence
    thetas = {name: getattr(solution, name) for name in ("theta", "theta_normalized", "optimum_theta")}
    if wide:
        known["wide"] |= {
            "nonzeros": int(np.count_nonzero(thetas["theta"])),
            "largest": largest(problem, solution.theta_optimized, thetas),
        }
    else:
        known |= {name: values.tolist() for name, values in thetas.items() if values is not None}
    return Record(
        solution.outcome,
        theta_error=solution.theta_error,
        cost=solution.cost,
        val_cost=None if history.val_cost is None else float(history.val_cost[-1]),
        scores=solution.scores or None,
        gap=solution.gap,
        gradient_norm=None if history.has_gap else solution.distance,
        epochs=solution.epochs,
        updates=int(history.update[-1]),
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
        fix_untried=diagnosis is not None and diagnosis.fix is None,
        noisy=job.plan.noisy,
        stops_early=job.plan.goal.stops_early,
        inputs=job.inputs,
        format=record.format,
    )


def make_entry(job: Job, run: Run, record: Record, ending: Solution | Failure, *, with_epochs: bool) -> Entry:
    artifacts = {names.CONFIG_FILE: to_yaml(record.config).encode(), names.RESULT_FILE: record.to_json()}
    if record.wide:
        artifacts[names.THETA_FILE] = _theta_file(job, ending)
    all_curves = {}
    if isinstance(ending, Solution):
        history = ending.history
        if run.abridged:
            artifacts[names.GAPS_FILE], history = gaps_to_npz(history), abridged(history)
        artifacts[names.HISTORY_FILE] = history_to_csv(history)
        all_curves = curves(history) | (epoch_curve(history) if with_epochs else {})
    source = {names.SOURCE: f"gdlab {__version__}", names.SOURCE_TYPE: "LOCAL"}
    source |= {names.COMMIT: record.git_commit} if record.git_commit else {}
    scores = {names.SCORE + name: value for name, value in (record.scores or {}).items()}
    ended = time.time_ns() // 10**6
    return Entry(
        id=run.id,
        name=run.name,
        failed=record.outcome == "failed",
        started_ms=ended - round(1000 * (record.seconds or 0)),
        ended_ms=ended,
        params={key: to_param(value) for key, value in run.params.items()},
        tags=run.tags() | source | {names.DESCRIPTION: description(run)},
        metrics=theta_metrics(record)
        | scores
        | {names.METRICS[short]: value for short, value in run.metrics.items()},
        curves=all_curves,
        artifacts=artifacts,
        dataset=_dataset(job),
    )


def _theta_file(job: Job, ending: Solution | Failure) -> bytes:
    """A failed run has no θ, but needs its start in order to be reproduced."""
    assert job.loaded.data
    start = job.plan.start if starts_from_run(job.config.tree) else None
    theta = ending.theta if isinstance(ending, Solution) else np.zeros(job.problem.size)
    return theta_to_npz(theta, job.loaded.data.encoding, start)


def _dataset(job: Job) -> DatasetInput | None:
    if (data := job.loaded.data) is None:
        return None
    params = job.config.params
    source = {"uri": data.path} if data.path else {"tags": {names.SOURCE: params.get("dataset.function")}}
    profile = {"num_rows": job.problem.m, "num_elements": job.problem.m * len(job.problem.names)}
    kind = "local" if data.path else "code"
    return DatasetInput(
        subject_name(params), data.version[:12], kind, json.dumps(source), json.dumps(profile)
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
