"""gdlab's versions."""

__version__ = "0.2.0"

NUMERICS = 1
"""Raised whenever gdlab would compute other numbers for the same config. Golden trajectories guard it."""
