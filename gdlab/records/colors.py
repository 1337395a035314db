"""The colours of settings. Colour-blind readers can tell the first seven apart."""

from itertools import cycle, islice

_OKABE_ITO = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_MORE = ["#9d4edd", "#882255", "#999933", "#332288"]


def palette(count: int) -> list[str]:
    """The hues repeat beyond eleven, so that neighbours in a grid never look alike."""
    return list(islice(cycle(_OKABE_ITO + _MORE), count))
