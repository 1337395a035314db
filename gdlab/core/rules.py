"""Update rules. Each takes θ, one batch's mean gradient and α, and returns the next θ.

Further parameters without a default are the rule's memory: arrays like θ that start at zero and are
returned after θ. Those with a default are its hyperparameters, whose types give their bounds.
Those after a star are what it asks for by name. Formulas and defaults are `torch.optim`'s, unless a paper is
named. Every public function here is a built-in rule.
"""

import numpy as np

from gdlab.core import step_size
from gdlab.core.step_size import steps
from gdlab.core.types import Floats
from gdlab.require import Fraction, Positive


@steps(step_size.GradientSteps())
def gd(theta: Floats, gradient: Floats, alpha: float) -> Floats:
    """θ ← θ − α ∇J, all θⱼ at once."""
    return theta - alpha * gradient


@steps(step_size.OneAtATime())
def sequential(theta: Floats, gradient: Floats, alpha: float) -> Floats:
    """The same step, but each θⱼ moves before the next one's derivative is taken (Gauss–Seidel)."""
    return theta - alpha * gradient


@steps(step_size.HeavyBall())
def momentum(
    theta: Floats, gradient: Floats, alpha: float, velocity: Floats, beta: Fraction = 0.9
) -> tuple[Floats, ...]:
    """v ← β v + ∇J;  θ ← θ − α v"""
    velocity = beta * velocity + gradient
    return theta - alpha * velocity, velocity


@steps(step_size.LookAhead())
def nesterov(
    theta: Floats, gradient: Floats, alpha: float, velocity: Floats, beta: Fraction = 0.9
) -> tuple[Floats, ...]:
    """v ← β v + ∇J;  θ ← θ − α (∇J + β v)"""
    velocity = beta * velocity + gradient
    return theta - alpha * (gradient + beta * velocity), velocity


@steps(step_size.Adaptive(1.0, noise_power=0.25))
def adagrad(
    theta: Floats, gradient: Floats, alpha: float, squares: Floats, eps: Positive = 1e-10
) -> tuple[Floats, ...]:
    """s ← s + ∇J²;  θ ← θ − α ∇J/(√s + ε)"""
    squares = squares + gradient * gradient
    return theta - alpha * gradient / (np.sqrt(squares) + eps), squares


@steps(step_size.Adaptive(0.003, rebounds=True))
def rmsprop(
    theta: Floats, gradient: Floats, alpha: float, square: Floats, beta: Fraction = 0.99, eps: Positive = 1e-8
) -> tuple[Floats, ...]:
    """s ← β s + (1 − β) ∇J²;  θ ← θ − α ∇J/(√s + ε)"""
    square = beta * square + (1 - beta) * gradient * gradient
    return theta - alpha * gradient / (np.sqrt(square) + eps), square


@steps(step_size.Adaptive(0.1, noise_power=0.75))
def adam(
    theta: Floats,
    gradient: Floats,
    alpha: float,
    mean: Floats,
    square: Floats,
    mean_weight: Floats,
    square_weight: Floats,
    beta1: Fraction = 0.9,
    beta2: Fraction = 0.999,
    eps: Positive = 1e-8,
) -> tuple[Floats, ...]:
    """θ ← θ − α m̂/(√v̂ + ε), where m̂ and v̂ are running means of ∇J and ∇J², divided by 1 − βᵗ."""
    mean = beta1 * mean + (1 - beta1) * gradient
    square = beta2 * square + (1 - beta2) * gradient * gradient
    mean_weight = beta1 * mean_weight + (1 - beta1)
    square_weight = beta2 * square_weight + (1 - beta2)
    step = mean / (mean_weight * (np.sqrt(square / square_weight) + eps))
    return theta - alpha * step, mean, square, mean_weight, square_weight


@steps(step_size.Scaled(1000, noisy_share=2))
def polyak(
    theta: Floats, gradient: Floats, alpha: float, c: Positive = 0.5, *, cost: float, lowest: float
) -> Floats:
    """θ ← θ − min((J − J*)/(c ‖∇J‖²), α) ∇J: Polyak (1969), and on batches Loizou et al. (2021)."""
    squares = np.sum(gradient * gradient)
    return theta - (min(max(cost - lowest, 0.0) / (c * squares), alpha) if squares > 0 else 0.0) * gradient


@steps(step_size.Scaled(1))
def schedule_free(
    theta: Floats, gradient: Floats, alpha: float, reported: Floats, weights: float, beta: Fraction = 0.9
) -> tuple[Floats, Floats, float]:
    """Defazio et al. (2024): z ← z − α ∇J(θ); the reported x is z's mean; θ = (1 − β) z + β x."""
    z = (theta - beta * reported) / (1 - beta) - alpha * gradient
    weights = weights + alpha * alpha
    reported = reported + alpha * alpha / max(weights, 1e-300) * (z - reported)
    return (1 - beta) * z + beta * reported, reported, weights
