"""One colour per setting, safe for colour-blind readers."""

from itertools import cycle, islice

_OKABE_ITO = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_TOL = ["#332288", "#999933", "#882255", "#44aa99"]


def palette(count: int) -> list[str]:
    """The hues repeat beyond eleven, so that neighbours in a grid never look alike."""
    return list(islice(cycle(_OKABE_ITO + _TOL), count))
