"""What MLflow holds for a run, and the stores that hold it."""
