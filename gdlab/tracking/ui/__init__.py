"""MLflow's UI: its server, and a ready view of an experiment."""
