"""A sweep without gdlab: NumPy under Hydra and its joblib launcher, with one MLflow run for each job.

    python app.py --multirun csv=/path/data.csv tracking_uri=sqlite:////path/runs.db alpha=0.01,0.1

Make one run first, since parallel jobs cannot all create MLflow's tables.
"""

import time

import hydra
import numpy as np


def load(path):
    data = np.loadtxt(path, delimiter=",", skiprows=1)
    features = data[:, :-1]
    scaled = (features - features.mean(axis=0)) / features.std(axis=0)
    return np.column_stack([np.ones(len(data)), scaled]), data[:, -1]


def descend(X, y, alpha, batch_size, epochs, seed):
    """Mini-batch descent on least squares. Returns θ, and the cost after each epoch."""
    generator = np.random.default_rng(seed)
    theta, curve = np.zeros(X.shape[1]), []
    for _ in range(epochs):
        shuffled = generator.permutation(len(y))
        inputs, targets = X[shuffled], y[shuffled]
        for first in range(0, len(y), batch_size):
            batch = inputs[first : first + batch_size]
            errors = batch @ theta - targets[first : first + batch_size]
            theta -= alpha / len(batch) * (errors @ batch)
        residuals = X @ theta - y
        curve.append(float(residuals @ residuals) / (2 * len(y)))
    return theta, curve


def track(config, curve, results):
    """In three calls, which is the least that MLflow allows."""
    from mlflow import MlflowClient  # Here, so that the process that launches the jobs need not import it
    from mlflow.entities import Metric, Param

    client = MlflowClient(config.tracking_uri)
    run = client.create_run(experiment_id="0").info
    points = [("cost", cost, epoch) for epoch, cost in enumerate(curve, 1)]
    points += [(name, value, 0) for name, value in results.items()]
    client.log_batch(
        run.run_id,
        metrics=[Metric(name, value, run.start_time, step) for name, value, step in points],
        params=[Param(name, str(config[name])) for name in config if name != "tracking_uri"],
    )
    client.set_terminated(run.run_id)


@hydra.main(config_path=".", config_name="config", version_base="1.3")
def job(config):
    X, y = load(config.csv)
    began = time.perf_counter()
    theta, curve = descend(X, y, config.alpha, config.batch_size, config.epochs, config.seed)
    results = {"seconds": time.perf_counter() - began}
    track(config, curve, results | {f"theta_{j}": value for j, value in enumerate(theta.tolist())})


if __name__ == "__main__":
    job()
