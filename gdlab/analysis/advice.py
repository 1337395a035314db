"""Fixes for the stored runs that are shown. Finding one may take trial runs, which a sweep leaves out."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from gdlab.analysis.ranking import Ranking, Standing
from gdlab.records.run import Run

if TYPE_CHECKING:
    from gdlab.jobs.job import Job

REMARKS = ("theta_not_converged", "separable")
"""The causes that a run may have although it converged."""
_MOST_BOARDS = 4

JobOf = Callable[[Run], "Job | None"]


def advise_leaders(ranking: Ranking, job_of: JobOf) -> None:
    """Find fixes for the diagnoses that are printed under the leaderboards."""
    for board in ranking.boards[:_MOST_BOARDS]:
        if board.tol != 0 and (not board.winner or board.winner.typical.cause in REMARKS):
            advise(board.standings[0], job_of)


def advise(standing: Standing, job_of: JobOf) -> None:
    run = standing.typical
    if run.fix_untried and (job := job_of(run)):
        from gdlab.diagnosis import Diagnosis  # It needs Numba, which ranking does not.

        found = Diagnosis(run.cause or "", run.diagnosis or "", None).with_fix(job.problem, job.plan)
        standing.typical = replace(run, diagnosis=str(found), fix_untried=False)
