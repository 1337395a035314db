"""What the engines and the settings may ask of any method."""

import inspect
from typing import ClassVar

from gdlab.core.step_size import GradientSteps, Unstated
from gdlab.errors import InputError, unknown
from gdlab.plugins.code import REQUIRED, Code, signature

_OTHER_NAMES = {
    "loss": "cost",
    "value": "cost",
    "t": "step",
    "k": "step",
    "rng": "random",
    "mask": "penalised",
}


class Unsuited(InputError):
    """The method makes no sense with these settings."""


class Method:
    """`code` takes three parameters, then any memory, then hyperparameters, which have defaults.

    Keyword-only parameters without a default are its requests: what it asks gdlab for by name.
    """

    offers: ClassVar[tuple[str, ...]] = ()
    """What it can request."""
    needs_batches = False
    """Whether it makes no sense at full batch."""
    in_groups = True

    def __init__(self, code: Code) -> None:
        self.code = code
        self.steps: GradientSteps = getattr(code.function, "steps", Unstated())
        further, by_name = signature(code.function)[3:], inspect.getfullargspec(code.function).kwonlyargs
        needed = [name for name, default in further if default is REQUIRED]
        self.requests = tuple(name for name in needed if name in by_name)
        self.memory = tuple(name for name in needed if name not in by_name)
        self.parameters = tuple(name for name, default in further if default is not REQUIRED)
        for name in self.requests:
            if name not in self.offers:
                meant = [_OTHER_NAMES[name]] if _OTHER_NAMES.get(name) in self.offers else []
                found = (
                    f"Unknown request '{name}'. Did you mean '{meant[0]}'?"
                    if meant
                    else unknown("request", name, self.offers)
                )
                raise InputError(f"{code.place}: {found}")

    @property
    def needs_hessian(self) -> bool:
        return "hessian" in self.code.function.__code__.co_names

    def how_to_request(self, name: str) -> str:
        meant = name if name in self.offers else _OTHER_NAMES.get(name, self.offers[0])
        return f"To ask gdlab for {', '.join(self.offers)}, name it after a star, as in `*, {meant}`."

    def validate(self, name: str, mini_batches: bool, scheduled: bool, average: bool) -> None:
        """Raise `Unsuited` for settings that it could not follow."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Method) and self.code.digest == other.code.digest

    def __hash__(self) -> int:
        return hash(self.code.digest)
