"""One colour per setting, safe for colour-blind readers."""

import numpy as np

_OKABE_ITO = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"]
_VIRIDIS = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (210, 226, 27)])


def palette(count: int) -> list[str]:
    """Distinct hues for a few settings; for more, a ramp from dark to light."""
    if count <= len(_OKABE_ITO):
        return _OKABE_ITO[:count]
    places, anchors = np.linspace(0, 1, count), np.linspace(0, 1, len(_VIRIDIS))
    channels = np.column_stack([np.interp(places, anchors, channel) for channel in _VIRIDIS.T])
    return ["#" + bytes(color).hex() for color in channels.round().astype(np.uint8)]
