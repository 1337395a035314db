"""Problems and rows on the workers of a Dask cluster, sent once to each, and dropped with the originals."""

import threading
from typing import Any
from weakref import WeakKeyDictionary


class Copies:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: WeakKeyDictionary[object, Any] = WeakKeyDictionary()
        self._held: WeakKeyDictionary[object, dict[str, Any]] = WeakKeyDictionary()
        self._sending = threading.Lock()

    def on(self, worker: str, item: object) -> Any:
        """A future of the item. Only the first worker gets it from here, and the others fetch it."""
        with self._sending:
            if item not in self._sent:
                self._sent[item] = scatter(self._client, item, worker)
            if worker not in (held := self._held.setdefault(item, {})):
                # Dask drops all copies of a future but any one, so each worker keeps it as its own result.
                held[worker] = self._client.submit(
                    lambda same: same, self._sent[item], workers=[worker], pure=False
                )
            return held[worker]


def scatter(client: Any, item: object, worker: str) -> Any:
    return client.scatter([item], workers=[worker], hash=False, timeout=0.1)[0]
