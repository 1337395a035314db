"""A server or a database, reached through MLflow's client."""
