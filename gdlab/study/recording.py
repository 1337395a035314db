"""Turn a run's result into what is stored: its record, and MLflow's params, metrics, tags and artifacts."""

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
from gdlab.config.keys import flatten
from gdlab.core.compiling import solver_digest
from gdlab.core.history import History
from gdlab.core.least_squares import LeastSquares
from gdlab.core.result import Result
from gdlab.core.types import Floats, Integers
from gdlab.study.jobs import Job, user_code
from gdlab.study.worker import Failure
from gdlab.tracking import KEY_TAG, Curve, Entry
from gdlab.tracking import record as names
from gdlab.tracking.history_file import history_to_csv
from gdlab.tracking.record import Record
from gdlab.version import __version__

MOST_CURVE_POINTS = 300


def make_record(job: Job, result: Result | Failure) -> Record:
    problem, data = job.site.problem, job.site.data
    known: dict[str, Any] = {
        "config": dict(job.config.tree),
        "features": list(problem.names),
        "alpha": job.plan.alpha,
        "optimum_cost": problem.optimum_cost,
        "code": {"solver": solver_digest(), **user_code(job)},
        "versions": versions(),
        "git_commit": _git_commit(os.getcwd()),  # noqa: PTH109 - called for every run
    }
    if data and isinstance(problem, LeastSquares):
        known["data"] = {
            "digest": data.digest,
            "rows": problem.m,
            "held_out": data.held_out,
            "path": data.path,
        }
        known["preprocessing"] = {
            "target": data.target,
            "encoding": data.encoding,
            "intercept": problem.intercept,
            "mean": problem.factor.scaling.mean.tolist(),
            "std": problem.factor.scaling.std.tolist(),
        }
    if isinstance(result, Failure):
        return Record(
            "failed", verdict="Failed.", diagnosis=result.message, traceback=result.traceback, **known
        )

    history, diagnosis, optimum = result.history, result.diagnosis, result.optimum_theta
    return Record(
        result.outcome,
        theta=history.theta[-1].tolist(),
        theta_normalized=result.theta_normalized.tolist(),
        optimum_theta=None if optimum is None else optimum.tolist(),
        theta_error=result.theta_error,
        cost=result.cost,
        val_cost=None if history.val_cost is None else float(history.val_cost[-1]),
        gap=result.gap,
        gradient_norm=None if history.has_gap else result.distance,
        epochs=result.epochs,
        updates=result.trace.updates,
        seconds=result.seconds,
        convergence=vars(result.convergence) if result.convergence else None,
        decades=history.decades(job.plan.goal),
        verdict=_verdict(result),
        diagnosis=str(diagnosis) if diagnosis else None,
        fix=diagnosis.fix if diagnosis else None,
        checks_digest=result.trace.digest,
        **known,
    )


def make_entry(job: Job, result: Result | Failure, record: Record) -> Entry:
    metrics: dict[str, Any] = {"config/alpha": job.plan.alpha, "config/batch_size": job.plan.pace.batch_size}
    artifacts = {names.CONFIG_FILE: to_yaml(job.config.tree).encode(), names.RESULT_FILE: record.to_json()}
    curves, cause = {}, None
    if isinstance(result, Result):
        finals = ("cost", "gap", "gradient_norm", "val_cost", "theta_error", "epochs", "updates", "seconds")
        metrics |= {f"final/{name}": getattr(record, name) for name in finals}
        metrics["final/update_seconds"] = result.trace.update_seconds
        metrics |= {f"convergence/{name}": value for name, value in (record.convergence or {}).items()}
        metrics |= {f"theta/{j}": value for j, value in enumerate((record.theta or [])[: names.MOST_THETAS])}
        artifacts[names.HISTORY_FILE] = history_to_csv(result.history)
        curves, cause = _curves(result.history), result.diagnosis and result.diagnosis.cause
    tags = {
        names.OUTCOME_TAG: record.outcome,
        KEY_TAG: job.key,
        "gdlab.config": job.label,
        "gdlab.format": str(names.FORMAT),
        "gdlab.setting": job.setting,
        names.POINT_TAG: job.point,
        names.CURRENT_TAG: "true",
        names.PROBLEM_TAG: job.site.digest,
        names.SOURCE_TAG: job.source,
        "gdlab.problem_name": job.site.name,
        "gdlab.split": job.site.data and job.site.data.split,
        "gdlab.stops_early": None if job.plan.goal.stops_early else "false",
        "gdlab.cause": cause,
        "gdlab.diagnosis": record.diagnosis,
        "gdlab.command": job.config.command,
        "mlflow.runColor": job.color,
        "mlflow.note.content": f"**{record.verdict}** {_markdown_text(record.diagnosis or '')}".strip(),
    }
    ended = time.time_ns() // 10**6
    return Entry(
        id=os.urandom(16).hex(),
        name=job.name,
        failed=record.outcome == "failed",
        started_ms=ended - round(1000 * (record.seconds or 0)),
        ended_ms=ended,
        params={key: names.to_param(value) for key, value in flatten(job.config.tree).items()},
        tags={key: value for key, value in tags.items() if value},
        metrics={
            key: float(value) for key, value in metrics.items() if value is not None and math.isfinite(value)
        },
        curves=curves,
        artifacts=artifacts,
    )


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


def _verdict(result: Result) -> str:
    def epochs(count: float) -> str:
        return (
            f"{count:,.10g} epoch{'' if count == 1 else 's'}"
            if count == int(count)
            else f"{count:,.2f} epochs"
        )

    if result.convergence:
        return f"Converged in {epochs(result.convergence.epochs)}."
    if result.outcome == "diverged":
        return f"Diverged within {epochs(result.epochs)}."
    return f"Not converged after {epochs(result.epochs)}."


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>!#&~|$:@]", r"\\\g<0>", text)


def _curves(history: History) -> dict[str, Curve]:
    columns = {"cost": history.cost, history.distance_name: history.distance, "val_cost": history.val_cost}
    rows = _charted_rows(history.check, history.distance)
    steps = history.check[rows].tolist()
    return {
        f"curve/{name}": Curve(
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
    early = np.unique(np.round(50 * 1.25 ** np.arange(40)))
    return np.concatenate(
        [np.arange(50), early[early < min(last, 8 * stride)], np.arange(0, last, stride)]
    ).astype(np.int64)
