"""A server's workspaces, and the results that gdlab 0.1 left waiting without a note of theirs."""

import logging
from contextlib import suppress
from functools import cache
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.utils.workspace_context import ServerWorkspaceContext

from gdlab.records import names
from gdlab.tracking.location import workspace_of
from gdlab.tracking.spool import earlier_spool_for, read_pending, spool_for

DEFAULT = "default"


def claim_earlier_spool(client: MlflowClient, uri: str) -> None:
    """Move those that can only be meant for the present workspace into its spool.

    A command created its experiment before it computed anything, so the workspace is one that has it.
    """
    earlier, own = earlier_spool_for(uri), spool_for(uri)
    if not (files := earlier.files()):
        return
    workspaces, present = all_workspaces(client), workspace_of(uri) or DEFAULT

    @cache
    def created_ms(workspace: str, experiment: str) -> float:
        try:
            with ServerWorkspaceContext(workspace):
                found = client.get_experiment_by_name(experiment)
        except MlflowException as error:
            if error.error_code != "PERMISSION_DENIED":
                raise
            found = None
        return (found.creation_time or 0) if found and names.LAST_USED in found.tags else float("inf")

    has_others = workspaces is None or any(each != present for each in workspaces)
    homes, doubtful = [present], []
    for file in files:
        with suppress(OSError, ValueError, KeyError, TypeError):  # Delivery will say that it is damaged.
            # Tags and files for stored runs follow the results before them.
            if has_others and (experiment := read_pending(file).experiment):
                homes = [each for each in workspaces or [] if created_ms(each, experiment) < _latest_ms(file)]
        if homes == [present]:
            own.take(file)
        elif present in homes or not homes:
            doubtful.append(file)
    if doubtful:
        logging.getLogger(__name__).warning(
            "Results wait in %s for an unknown workspace. If it is '%s', move the files to %s.",
            *(earlier.folder, present, own.folder),
        )
        with suppress(OSError):
            own.folder.mkdir(exist_ok=True)


def all_workspaces(client: MlflowClient) -> list[str] | None:
    """Empty for a store that has none, and None if it will not tell."""
    try:
        return [workspace.name for workspace in client.list_workspaces()]
    except MlflowException as error:
        if error.error_code in ("FEATURE_DISABLED", "ENDPOINT_NOT_FOUND", "INVALID_PARAMETER_VALUE"):
            return []
        if error.error_code == "PERMISSION_DENIED":
            return None
        raise


def _latest_ms(file: Path) -> float:
    """When the file was written, allowing for a server's clock that is an hour ahead."""
    return int(file.name.partition("-")[0]) / 10**6 + 3_600_000
