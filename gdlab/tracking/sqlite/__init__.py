"""A SQLite file of MLflow's, read and written in bulk without importing MLflow."""
