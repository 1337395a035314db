"""Spreading runs over processes and machines."""
