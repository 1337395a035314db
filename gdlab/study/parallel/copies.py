"""Problems and rows on the workers of a Dask cluster, sent once to each."""

import threading
from typing import Any


class Copies:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: dict[object, Any] = {}
        self._held: dict[tuple[object, str], Any] = {}
        self._sending = threading.Lock()

    def on(self, worker: str, item: object) -> Any:
        """A future of the item. Only the first worker gets it from here, and the others fetch it."""
        with self._sending:
            if item not in self._sent:
                self._sent[item] = scatter(self._client, item, worker)
            if (item, worker) not in self._held:
                # Dask drops all copies of a future but any one, so each worker keeps it as its own result.
                own = self._client.submit(lambda same: same, self._sent[item], workers=[worker], pure=False)
                self._held[item, worker] = own
            return self._held[item, worker]


def scatter(client: Any, item: object, worker: str) -> Any:
    return client.scatter([item], workers=[worker], hash=False, timeout=0.1)[0]
