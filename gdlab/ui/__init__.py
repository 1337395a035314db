"""MLflow's UI as a comparison of settings: what it shows, and its server."""
