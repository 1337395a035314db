"""Small datasets that several tests share."""

import numpy as np
from sklearn.datasets import load_diabetes

from gdlab.core import objectives, rules, schedules
from gdlab.plugins.code import built_ins

RULES, SCHEDULES, OBJECTIVES = (list(built_ins(module)) for module in (rules, schedules, objectives))

PORTLAND = (
    np.array([[2104, 3], [1416, 2], [1534, 3], [852, 2], [1940, 4], [1752, 3], [1212, 2], [1668, 3]], float),
    np.array([400, 232, 315, 178, 370, 342, 240, 325], float),
)
DIABETES = load_diabetes(return_X_y=True, scaled=False)


def random_data(m, n, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(m, n)) * generator.uniform(0.5, 2, n) + generator.normal(size=n)
    return X, X @ generator.normal(size=n) + 3 + generator.normal(size=m)


def heavy_tailed():
    generator = np.random.default_rng(0)
    X = generator.standard_t(2.5, (600, 5)) * [1, 10, 100, 0.1, 1]
    return X, X @ [1, 0.2, 0.01, 5, 0] + 50 + generator.standard_t(3, 600)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def cost(theta, X, y, l2=0.0):
    """J for an X that starts with its column of ones."""
    return np.mean((X @ theta - y) ** 2) / 2 + l2 * np.sum(theta[1:] ** 2) / 2


def gradient(theta, X, y, l2=0.0):
    return X.T @ (X @ theta - y) / len(y) + l2 * np.append(0, theta[1:])


def ill_conditioned():
    """With a condition number of about 1e5."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(200, 1)) + 0.007 * generator.normal(size=(200, 4))
    return X, X @ [100, -80, 50, -69] + generator.normal(size=200)
