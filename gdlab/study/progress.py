"""How a study tells its caller what is happening."""


class Progress:
    """The base class reports nothing, which suits calls from Python."""

    def notice(self, text: str) -> None:
        """Something that the user should know now."""

    def expect(self, runs: int) -> None:
        """That many more runs are to be computed."""

    def ended(self, runs: int) -> None:
        """That many more runs have ended."""

    def under_way(self, runs: float) -> None:
        """The unfinished runs' progress adds up to that many whole ones."""
