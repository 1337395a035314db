"""The conditions under which MLflow runs: quiet, quick to give up, and calling nobody unasked."""

import logging
import os
import traceback
from functools import cache
from typing import Any

from gdlab.tracking.redaction import redact

_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # With MLflow's own values, one call to a dead server takes four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_LIBRARIES = {"mlflow", "urllib3", "sqlalchemy", "alembic"}


def configure_mlflow() -> None:
    """Call this before MLflow is imported or started. Variables that the user has set are kept."""
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    _redact_library_logs()


@cache
def _redact_library_logs() -> None:
    # A filter would miss the records of child loggers, so the records are cleaned as they are made.
    make_record = logging.getLogRecordFactory()

    def make_clean_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if str(record.name).partition(".")[0] in _LIBRARIES:
            record.msg, record.args = redact(record.getMessage()), ()
            if record.exc_info:
                record.exc_text = redact("".join(traceback.format_exception(*record.exc_info)))
                record.exc_info = None
        return record

    logging.setLogRecordFactory(make_clean_record)
    logging.getLogger("urllib3").addHandler(logging.NullHandler())
