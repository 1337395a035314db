"""Why a run fell short, and what to change. It states only what the history, theory or a trial shows."""

from dataclasses import dataclass, replace
from typing import Any

from gdlab.core.descent.plan import Plan
from gdlab.core.descent.solution import Solution
from gdlab.core.problems.problem import Problem
from gdlab.diagnosis import causes, fixes
from gdlab.diagnosis.fixes import Fix


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    finding: str
    fix: Fix | None
    """Empty if none is known, and None until one has been looked for."""

    def with_fix(self, problem: Problem, plan: Plan) -> "Diagnosis":
        """This may take trial runs, so ask only for a run that is shown."""
        return self if self.fix is not None else replace(self, fix=fixes.find(problem, plan, self.cause))

    def __str__(self) -> str:
        overrides = " ".join(f"{key}={_as_typed(value)}" for key, value in (self.fix or {}).items())
        return f"{self.finding} Try {overrides}." if overrides else self.finding


def diagnose(solution: Solution) -> Diagnosis | None:
    """None for a run that needs no remark. It has a fix only where that takes no trial."""
    if (found := causes.find(solution)) is None:
        return None
    diagnosis, problem, plan = Diagnosis(*found, fix=None), solution.problem, solution.plan
    return (
        diagnosis if fixes.needs_trials(problem, plan, diagnosis.cause) else diagnosis.with_fix(problem, plan)
    )


def _as_typed(value: Any) -> str:
    return "null" if value is None else str(value).lower()
