"""`solve` as scikit-learn estimators."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gdlab.core.descent.settings import DEFAULTS
from gdlab.core.hypothesis import LINKS
from gdlab.core.problems.loss import Loss
from gdlab.core.types import Floats
from gdlab.data.new_rows import encode_rows
from gdlab.diagnosis import diagnose
from gdlab.errors import InputError
from gdlab.plugins import code
from gdlab.result import Result
from gdlab.solver import parse_loss, solve_quietly

# scikit-learn reads an estimator's parameters from its __init__, which `dataclass` writes.


@dataclass(eq=False, repr=False, kw_only=True)
class _Estimator(BaseEstimator):  # type: ignore[misc]
    objective: Any
    optimizer: Any = DEFAULTS["optimizer"]
    schedule: Any = DEFAULTS["schedule"]
    batch_size: int | str | None = None
    """None leaves it to the optimizer: 1 for `sgd` and `saga`, and `full` for most."""
    alpha: float | str = DEFAULTS["alpha"]
    alpha_scale: float = DEFAULTS["alpha_scale"]
    epochs: int | str = DEFAULTS["epochs"]
    tol: float = DEFAULTS["tol"]
    patience: int = DEFAULTS["patience"]
    checks_per_epoch: int = DEFAULTS["checks_per_epoch"]
    seed: int = DEFAULTS["seed"]
    shuffle: bool | str = DEFAULTS["shuffle"]
    init: Any = DEFAULTS["init"]
    l2: float = DEFAULTS["l2"]
    average: bool = DEFAULTS["average"]
    engine: str = DEFAULTS["engine"]
    normalize: bool = True
    intercept: bool = True
    degree: int = 1
    ddof: int = 0
    sparse: bool | str = "auto"

    @property
    def _loss(self) -> Loss:
        return parse_loss(self.objective, code.load)

    def _fit(self, X: Floats, targets: dict[str, NDArray[Any]]) -> Floats:
        """A row of θ, from the intercept on, for each target. Its key starts any warning about it."""
        settings = {key: value for key, value in self.get_params(deep=False).items() if value is not None}
        thetas, epochs, self._diverged = [], [], None
        for opening, y in targets.items():
            (result,) = solve_quietly(X, y, [settings])
            if notice := result.plan.settings.notice:
                warnings.warn(notice, stacklevel=3)
            if shortfall := _shortfall(result):
                warnings.warn(opening + shortfall, ConvergenceWarning, stacklevel=3)
            theta = result.theta if self.intercept else np.append(0.0, result.theta)
            if result.outcome == "diverged":
                self._diverged, theta = opening + str(shortfall), np.full_like(theta, np.nan)
            thetas.append(theta)
            epochs.append(result.epochs)
        assert result.encoding and result.problem.loss
        self._encoding, self._link = result.encoding, result.problem.loss.link
        self.n_iter_ = int(np.ceil(max(epochs)))
        return np.array(thetas)

    def _z(self, X: Any) -> Floats:
        """θᵀx"""
        check_is_fitted(self, "coef_")
        if self._diverged:
            raise InputError(f"This fit predicts nothing. {self._diverged}")
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return np.asarray(encode_rows(self._encoding, X) @ self.coef_.T + self.intercept_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _shortfall(result: Result) -> str | None:
    """With tol=0, a run was asked only to use its epochs. No trial runs are spent on a fix."""
    if result.outcome == "diverged":
        return f"Gradient descent diverged. {diagnose(result)}"
    if (result.outcome == "not_converged" and result.plan.goal.tol) or result.problem.separation:
        return f"θ has not converged after {result.epochs:,.10g} epochs. {diagnose(result)}"
    return None


@dataclass(eq=False, repr=False, kw_only=True)
class GDRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Regression by gradient descent, with the settings of `gdlab.solve`.

    `alpha` is the step size, and `l2` the penalty. `coef_` and `intercept_` are in the data's own units.
    """

    objective: Any = "least_squares"

    def fit(self, X: Any, y: Any) -> Self:
        if self._loss.target == "classes":
            raise InputError(f"objective={self._loss.name} fits classes: use GDClassifier.")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, order="C", y_numeric=True)
        (theta,) = self._fit(X, {"": np.array(y, dtype=np.float64)})
        self.intercept_, self.coef_ = float(theta[0]), theta[1:]
        return self

    def predict(self, X: Any) -> Floats:
        z = self._z(X)
        return LINKS[self._link](z)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.objective == "poisson"
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
class GDClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """Classification by gradient descent, with the settings of `gdlab.solve`.

    With more than two classes, each is fitted against the rest. `alpha` is the step size, and `l2` the
    penalty, without which θ has no finite optimum where the classes can be separated.
    """

    objective: Any = "logistic"

    def fit(self, X: Any, y: Any) -> Self:
        if self._loss.target != "classes":
            raise InputError(f"objective={self._loss.name} fits numbers: use GDRegressor.")
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, order="C")
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise InputError(f"y holds only one class, {classes[0]}, and a classifier needs two.")
        targets = {f"Class {name} against the rest: ": codes == index for index, name in enumerate(classes)}
        thetas = self._fit(X, targets if len(classes) > 2 else {"": codes})
        self.classes_, self.intercept_, self.coef_ = classes, thetas[:, 0], thetas[:, 1:]
        return self

    def decision_function(self, X: Any) -> Floats:
        """θᵀx, with a column for each class if there are more than two."""
        z = self._z(X)
        return z if len(self.classes_) > 2 else z[:, 0]

    def predict(self, X: Any) -> NDArray[Any]:
        best = self._z_of_each_class(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    @available_if(lambda self: self._loss.link == "logit")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability against the rest, scaled so that a row sums to 1."""
        return np.asarray(softmax(log_expit(self._z_of_each_class(X)), axis=1))

    def _z_of_each_class(self, X: Any) -> Floats:
        z = self._z(X)
        return z if len(self.classes_) > 2 else np.column_stack([-z, z])
