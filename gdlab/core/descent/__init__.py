"""From a run's settings to its solution: the plan, the driver, stopping and the history."""
