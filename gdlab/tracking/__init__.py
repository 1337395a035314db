"""What MLflow holds for a run, and the stores that hold it."""

from gdlab.tracking.opening import open_store
from gdlab.tracking.redaction import redact
from gdlab.tracking.store import KEY_TAG, Curve, Entry, Store, StoredRun

__all__ = ["KEY_TAG", "Curve", "Entry", "Store", "StoredRun", "open_store", "redact"]
