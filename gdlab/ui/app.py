"""MLflow's web app, with each experiment's view set before it loads, and ranked afresh when it changes."""

import json
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from flask import request
from mlflow.server import app as pages
from mlflow.server.fastapi_app import create_fastapi_app

from gdlab.analysis import selection
from gdlab.analysis.ranking import Board
from gdlab.errors import GdlabError
from gdlab.records import names
from gdlab.records.inputs import Input, paths_of, stamp_of
from gdlab.tracking import Store, lookup, open_store
from gdlab.ui import view
from gdlab.ui.publishing import add_epochs, add_figures, publish

_DRAWING = threading.Lock()  # matplotlib's style is shared by all threads.


class Refresher:
    """Ranks where no command has: after a few runs in a large file, a deletion in the UI, or an edit."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._lock = threading.Lock()
        self._seen: dict[str, tuple[object, set[Input], dict[Path, str]]] = {}

    def view(self, experiment_id: str) -> dict[str, object]:
        """Empty for an experiment that is not gdlab's."""
        with self._store() as store:
            for experiment in (name for name, own in store.experiments().items() if own == experiment_id):
                self._rank(store, experiment)
                if saved := store.experiment_tags(experiment).get(view.MAIN_TAG):
                    return {"owner": [store.location, experiment], "state": json.loads(saved)}
        return {}

    def before_request(self) -> None:
        if request.path.endswith("/runs/search"):
            for experiment_id in (request.get_json(silent=True) or {}).get("experiment_ids", []):
                self.view(str(experiment_id))
        elif request.args.get("metric_key") == names.EPOCH:
            with self._store() as store:
                add_epochs(store, [lookup.find_run(store, each) for each in request.args.getlist("run_ids")])

    def _rank(self, store: Store, experiment: str) -> None:
        """Only if its runs, or the files that they depend on, have changed since the last time."""
        count = len(store.index(experiment, [])) if store.local else None
        state = (count, store.experiment_tags(experiment).get(names.LAST_USED))
        seen, inputs, stamps = self._seen.get(experiment, (None, set(), {}))
        if seen != state or stamps != _stamps(inputs):
            runs = lookup.read_runs(store, experiment)
            inputs = {each for run in runs for each in run.inputs}
            stamps = _stamps(inputs)  # Before they are read, so that an edit meanwhile shows.
            boards = publish(store, experiment, selection.among(runs)).boards
            self._seen[experiment] = state, inputs, stamps
            threading.Thread(target=self._draw, args=[boards], daemon=True).start()

    def _draw(self, boards: list[Board]) -> None:
        with _DRAWING, open_store(self._uri, create=False) as store:
            add_figures(store, boards)

    @contextmanager
    def _store(self) -> Iterator[Store]:
        """MLflow's pages are served even if gdlab cannot do its part."""
        try:
            with self._lock, open_store(self._uri, create=False) as store:
                yield store
        except GdlabError as error:
            logging.getLogger(__name__).warning("%s", error)


def _stamps(inputs: set[Input]) -> dict[Path, str]:
    places = {name for each in inputs for name, _ in each.files}
    places |= {name for each in inputs if each.location for name in (each.subject, each.location)}
    stamps: dict[Path, str] = {}
    for place in places:
        with suppress(OSError):  # An editor may be replacing the file.
            stamps |= {path: stamp_of(path) for path in paths_of(place)}
    return stamps


def create_app(uri: str) -> Any:
    refresher = Refresher(uri)
    script = files(__package__).joinpath("keep_view.js").read_text("utf-8")
    index = Path(str(pages.static_folder), "index.html").read_text("utf-8")
    pages.view_functions["serve"] = lambda: index.replace("<head>", f"<head><script>{script}</script>", 1)
    pages.add_url_rule("/gdlab/views/<experiment_id>", "gdlab_view", refresher.view)
    pages.before_request(refresher.before_request)
    return create_fastapi_app(pages)
