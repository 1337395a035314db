"""A run as it is stored: its identity, its formats, and every name that it has in MLflow."""
