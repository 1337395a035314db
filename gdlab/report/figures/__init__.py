"""Figures, a file for each."""
