"""Random standardised features whose curvature has exactly a given condition number.

The curvature's eigenvalues are 1, for the intercept, and those of the features' correlation matrix.
"""

import math

import numpy as np

from gdlab.core.types import Floats

_BLOCK_CELLS = 2**17


def correlated_features(rows: int, columns: int, condition: float, random: np.random.Generator) -> Floats:
    """Draw noise, whiten the very sample that was drawn, and mix it, all in place."""
    spectrum = _spectrum(rows, columns, condition)
    rank = len(spectrum)
    X = np.empty((rows, columns))
    step = max(256, _BLOCK_CELLS // columns)
    blocks = [X[start : start + step] for start in range(0, rows, step)]
    total, products = np.zeros(rank), np.zeros((rank, rank))
    for block in blocks:
        noise = random.standard_normal(out=block)[:, :rank]
        total += noise.sum(axis=0)
        products += noise.T @ noise
    mean = total / rows
    root = np.linalg.cholesky(products / rows - np.outer(mean, mean))
    mixing = np.linalg.solve(root.T, _unit_columns(spectrum, columns, random))
    for block in blocks:
        np.matmul(block[:, :rank] - mean, mixing, out=block)
    return X


def reachable_condition(rows: int, columns: int, condition: float) -> float:
    """The eigenvalues add up to `columns`, so a few of them cannot all be small."""
    rank = min(rows - 1, columns)
    return float(columns) if rank == 1 else max(condition, columns / rank)


def _spectrum(rows: int, columns: int, condition: float) -> Floats:
    """The correlation matrix's non-zero eigenvalues: evenly spaced on a log scale, where that can be."""
    rank = min(rows - 1, columns)
    spectrum = np.geomspace(1, condition, rank)
    spectrum *= columns / spectrum.sum()
    if rank > 1 and spectrum[0] > 1:  # The intercept's eigenvalue is the smallest.
        spectrum[-1] = reachable_condition(rows, columns, condition)
        spectrum[:-1] = (columns - spectrum[-1]) / (rank - 1)
    return spectrum


def _unit_columns(spectrum: Floats, columns: int, random: np.random.Generator) -> Floats:
    """A random matrix A for which AᵀA has this spectrum and a diagonal of ones (Bendel and Mickey).

    Rotating the shortest column with the longest keeps the spectrum, and can bring one to length 1.
    """
    vectors: Floats = np.linalg.qr(random.standard_normal((columns, len(spectrum))))[0] * np.sqrt(spectrum)
    excess = (vectors**2).sum(axis=1) - 1
    for _ in range(columns - 1):
        pair = [int(excess.argmin()), int(excess.argmax())]
        short, long = excess[pair]
        if min(-short, long) < 1e-14:
            break
        overlap = vectors[pair[0]] @ vectors[pair[1]]
        tangent = (overlap + math.copysign(math.sqrt(overlap**2 - short * long), overlap)) / long
        vectors[pair] = np.array([[1, -tangent], [tangent, 1]]) @ vectors[pair] / math.hypot(1, tangent)
        excess[pair] = 0, short + long
    return vectors.T
