"""The link to an experiment in MLflow's UI."""

from urllib.parse import urlencode

from gdlab.records import names
from gdlab.tracking import Store
from gdlab.ui import view

_SHARED_VIEW_HINTS = [
    'To keep this view, press "Override saved view" on the page.',
    'If a run opens as "GenAI", choose "Model training" at the top left, once.',
]


def way_to(store: Store, experiment: str, *, own_server: bool) -> tuple[str, list[str]]:
    """What to append to the UI's address, and hints on that page. gdlab's own server sets the view itself."""
    page = f"/#/experiments/{store.experiment_id(experiment)}"
    query = {"workflowType": "machine_learning", "compareRunsMode": "CHART"}
    query |= {"workspace": store.workspace} if store.workspace else {}
    if own_server:
        return f"{page}/runs?{urlencode(query)}", []
    if store.shows_views and view.MAIN_TAG in store.experiment_tags(experiment):
        return f"{page}/runs?{urlencode(query | {'viewStateShareKey': view.MAIN})}", _SHARED_VIEW_HINTS
    if any(store.index(experiment, [names.ROW]).values()):  # A reader cannot rank an experiment that is not.
        query |= {"searchFilter": view.SETTINGS, "orderByKey": view.ORDER, "orderByAsc": "true"}
    if store.shows_views:
        return f"{page}/runs?{urlencode(query)}", []
    hint = "This server's MLflow is too old for gdlab's charts. The page has MLflow's own: see under 'curve'."
    return f"{page}?{urlencode(query)}", [hint]
