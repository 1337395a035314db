"""Reports' pages for real runs, before anything is drawn."""

from gdlab.analysis.sources import Sources
from gdlab.report.run import run_page
from gdlab.report.sweep import sweep_page
from gdlab.tracking import lookup, open_store
from tests.command import answer


def sweep_and_page(overrides):
    runs = answer(f"sweep {overrides} parallel.n_jobs=1 tracking.experiment=test")["runs"]
    with open_store(None, create=False) as store:
        return runs, sweep_page("test", Sources(store, None, True))


def run_and_page(overrides):
    """The run as --json gives it, its record, its history and its page."""
    (result,) = answer(f"run {overrides} plots=false")["runs"]
    with open_store(None, create=False) as store:
        run = lookup.find_run(store, result["run_id"])
        page = run_page(run, Sources(store, None, True))
        return result, lookup.read_record(store, run), lookup.read_history(store, run), page
