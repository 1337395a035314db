"""The errors that gdlab explains to its user in one message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches

_ELSEWHERE = {
    **dict.fromkeys(["lr", "learning_rate", "step_size", "eta", "eta0"], "alpha"),
    **dict.fromkeys(["iterations", "iters", "num_iters", "n_iter", "max_iter", "steps"], "epochs"),
    **dict.fromkeys(["loss", "cost", "criterion"], "objective"),
    **dict.fromkeys(["lambda", "ridge", "regularization"], "l2"),
    "random_state": "seed",
}
"""What other tools call gdlab's keys."""


class GdlabError(Exception):
    """Something went wrong, and the message names the cause and the fix."""

    exit_status = 1


class InputError(GdlabError, ValueError):
    """The request cannot be carried out as given. Nothing has been written."""

    exit_status = 2


class StoreError(GdlabError):
    """The tracking store failed while results were being read or written."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C in the middle of a study, after its finished runs were saved."""

    def __init__(self, kept: int) -> None:
        runs = "1 finished run is" if kept == 1 else f"{kept:,} finished runs are"
        super().__init__(f"Interrupted. {runs} kept; run the same command again to go on.")


def unknown(kind: str, given: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not on offer, with the nearest match or else the choices."""
    choices = {name.lower(): name for name in known}
    meant = (
        _ELSEWHERE.get(str(given).lower().rpartition(".")[2]) if kind.startswith(("key", "setting")) else None
    )
    if meant and not str(given).startswith(("dataset.", "objective.")):
        return InputError(f"Unknown {kind} '{given}'. Did you mean '{meant}'?")
    if nearest := get_close_matches(str(given).lower(), choices, n=1):
        return InputError(f"Unknown {kind} '{given}'. Did you mean '{choices[nearest[0]]}'?")
    shown = ", ".join(list(choices.values())[:30]) + (", …" if len(choices) > 30 else "")
    return InputError(f"Unknown {kind} '{given}'." + (f" Choose from: {shown}." if choices else ""))
