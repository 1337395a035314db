"""Figures, a file for each. Only the one that every `gdlab run` draws is imported here."""

from gdlab.analysis.figures.progress import run_figure

__all__ = ["run_figure"]
