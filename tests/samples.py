"""Small datasets that several tests share."""

import numpy as np
from sklearn.datasets import load_diabetes

RULES = ["gd", "sequential", "momentum", "nesterov", "adagrad", "rmsprop", "adam"]
SCHEDULES = ["constant", "inverse_time", "step", "exponential", "cosine"]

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
