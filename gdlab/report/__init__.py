"""Figures, and the offline pages that show them."""
