"""The ways in which a store can work and still not do what it is asked."""

from gdlab.errors import StoreError


class Refused(StoreError):
    """The store said no. Unlike after an outage, asking again will not help."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class Forbidden(Refused):
    """It would do it for another user."""


class DamagedFile(StoreError):
    """One of a run's files is missing, or is not as it was written."""

    def __init__(self, run_id: str, name: str, state: str) -> None:
        self.fact = f"{name} of run {run_id[:8]} is {state}"
        super().__init__(f"{self.fact}. The command that made the run will compute it again.")
