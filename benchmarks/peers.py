"""What a user would run in place of gdlab's solver. Each takes gdlab's settings, and gives θ."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, SGDClassifier, SGDRegressor

L2 = 1e-4
"""The penalty of every logistic problem."""


def scikit_learn(X, y, run):
    """Its SAGA chooses its own α."""
    steps = {"learning_rate": "constant", "eta0": run["alpha"], "max_iter": run["epochs"], "tol": None}
    if "objective" not in run:
        model = SGDRegressor(penalty=None, **steps)
    elif run["optimizer"] == "gd":
        model = SGDClassifier("log_loss", alpha=L2, **steps)
    else:
        model = LogisticRegression(solver="saga", C=1 / (L2 * len(y)), max_iter=run["epochs"], tol=0)
    return _fitted(model.set_params(fit_intercept=run.get("intercept", True)), X, y)


def newton_cholesky(X, y):
    return _fitted(LogisticRegression(solver="newton-cholesky", C=1 / (L2 * len(y)), tol=1e-6), X, y)


def _fitted(model, X, y):
    with warnings.catch_warnings(action="ignore"):  # That the epochs ran out
        model.fit(X, y)
    return np.append(model.intercept_ if model.fit_intercept else [], model.coef_)


def jax_grid(X, y, runs):
    """A function that makes all the runs, which differ only in α."""
    import jax
    import optax

    first, m, generator = runs[0], len(y), np.random.default_rng(0)
    size, epochs, is_logistic = first["batch_size"], first["epochs"], "objective" in first

    @jax.jit
    def descend(rows, y, order, rates):
        def run(alpha):
            rule = {"gd": optax.sgd, "adam": optax.adam}[first["optimizer"]](alpha)

            def update(state, batch):
                theta, memory = state
                x, targets = (rows, y) if batch is None else (rows[batch], y[batch])
                predictions = jax.nn.sigmoid(x @ theta) if is_logistic else x @ theta
                gradient = (predictions - targets) @ x / len(x)
                steps, memory = rule.update(gradient + L2 * theta if is_logistic else gradient, memory)
                return (optax.apply_updates(theta, steps), memory), None

            start = jax.numpy.zeros(rows.shape[1])
            return jax.lax.scan(update, (start, rule.init(start)), order, epochs if order is None else None)[
                0
            ][0]

        return jax.vmap(run)(rates)

    data = jax.device_put((np.column_stack([np.ones(m), X]), y))

    def peer():
        order = None
        if (
            size != "full"
        ):  # NumPy shuffles much faster than JAX does. The peer is spared the short last batch.
            order = np.reshape([generator.permutation(m)[: m - m % size] for _ in range(epochs)], (-1, size))
        return descend(*data, order, np.array([run["alpha"] for run in runs])).block_until_ready()

    return peer


def numpy_loop(rows, y, alpha, epochs):
    """Batch descent, giving its cost curve."""
    theta, costs = np.zeros(rows.shape[1]), []
    for _ in range(epochs):
        errors = rows @ theta - y
        costs.append(errors @ errors / (2 * len(y)))
        theta -= alpha * (errors @ rows) / len(y)
    return costs
