"""Methods that are written as a whole: a generator that asks the problem what it likes, and yields each θ."""

from gdlab.core.methods.method import Method, Unsuited
from gdlab.errors import InputError
from gdlab.plugins.code import Code


class WholeMethod(Method):
    offers = ("batches", "schedule", "random")
    in_groups = False

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        for name in self.memory:
            raise InputError(f"{code.place}: give '{name}' a default. {self.how_to_request(name)}")

    def validate(self, name: str, mini_batches: bool, scheduled: bool, average: bool) -> None:
        def refuse(reason: str, request: str, fix: str) -> Unsuited:
            own = f"{name} does not ask for `{request}`"
            return Unsuited(f"{f'{name} {reason}' if self.code.built_in else own}: {fix}.")

        if mini_batches and "batches" not in self.requests:
            raise refuse(
                "relies on exact gradients, which a batch does not give", "batches", "set batch_size=full"
            )
        if not mini_batches and self.needs_batches:
            raise Unsuited(
                f"{name} removes the noise of a dataset's batches, and a full batch has none:"
                " set a smaller batch_size, or use gd."
            )
        if scheduled and "schedule" not in self.requests:
            raise refuse("chooses its own steps", "schedule", "leave the schedule and its warm-up out")
        if average:
            raise Unsuited(
                f"average=true applies to update rules, and {name} is a whole method. Leave it out."
            )


class VarianceReduced(WholeMethod):
    """SVRG and SAGA, whose compiled form keeps the rows' errors and their mean gradient."""

    needs_batches = in_groups = True

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.memory = ("mean",)


class Backtracking(WholeMethod):
    """Armijo's rule. Each run has its own number of trials, so no two read the same rows for long."""

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.memory = ("reported", "gradient", "trial")
