"""The stores that hold runs."""

from gdlab.tracking.opening import open_store
from gdlab.tracking.redaction import redact
from gdlab.tracking.store import Store

__all__ = ["Store", "open_store", "redact"]
