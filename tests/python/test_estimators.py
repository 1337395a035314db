"""The scikit-learn estimators, against scikit-learn's own."""

import inspect
import pickle

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import gdlab
from gdlab import GDClassifier, GDRegressor
from gdlab.core.descent.settings import DEFAULTS
from tests.samples import DIABETES, PORTLAND

IRIS = load_iris()
SPECIES = IRIS.target_names[IRIS.target]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [GDRegressor(), GDClassifier()], ids=repr)
def test_scikit_learn_accepts_it(estimator):
    check_estimator(estimator)
    assert inspect.signature(type(estimator)).parameters.keys() >= DEFAULTS.keys()


def test_a_search_over_a_pipeline_finds_what_ridge_finds():
    X, y = DIABETES
    ours = GDRegressor(normalize=False, tol=1e-14)
    search = GridSearchCV(make_pipeline(StandardScaler(), ours), {"gdregressor__l2": [30, 0.03, 3]}, cv=2)
    ridge = make_pipeline(StandardScaler(), Ridge(alpha=0.03 * len(y))).fit(X, y)
    stored = pickle.dumps(search.fit(X, y).best_estimator_)
    assert len(stored) < 3000
    assert pickle.loads(stored).predict(X) == pytest.approx(ridge.predict(X), rel=1e-5)


@pytest.mark.parametrize(
    "own", [{"degree": 2}, {"intercept": False}, {"optimizer": "sgd", "epochs": 9, "tol": 0}]
)
def test_it_predicts_as_solve_does(own):
    X, y = PORTLAND
    assert GDRegressor(**own).fit(X, y).predict(X) == pytest.approx(gdlab.solve(X, y, **own).predict(X))


@pytest.mark.parametrize("rows", [slice(None), slice(50, None)], ids=["three", "two"])
def test_probabilities_are_those_of_logistic_regression_against_the_rest(rows):
    X, y = StandardScaler().fit_transform(IRIS.data[rows]), SPECIES[rows]
    ours = GDClassifier(l2=0.05, tol=1e-14).fit(X, y)
    theirs = OneVsRestClassifier(LogisticRegression(C=1 / (0.05 * len(y)), tol=1e-10)).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=1e-5)
    assert ours.predict(X).tolist() == theirs.predict(X).tolist()


def test_it_warns_when_it_falls_short():
    with pytest.warns(ConvergenceWarning, match="not converged after 2 epochs"):
        GDRegressor(epochs=2).fit(*DIABETES)
    with pytest.warns(ConvergenceWarning, match="Class setosa against the rest.*separated.*l2") as caught:
        separated = GDClassifier(tol=1e-2).fit(IRIS.data, SPECIES)
    assert [each.filename for each in caught] == [__file__]
    assert separated.score(IRIS.data, SPECIES) > 0.9


def test_a_diverged_fit_predicts_nothing_and_loses_a_search():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        diverged = GDRegressor(alpha=9).fit(*PORTLAND)
    assert np.isnan(diverged.coef_).all()
    with pytest.raises(ValueError, match="diverged"):
        diverged.predict(PORTLAND[0])
    with pytest.warns(UserWarning, match="diverged|non-finite"):
        search = GridSearchCV(diverged, {"alpha": [9, 0.5]}, cv=2).fit(*PORTLAND)
    assert search.best_estimator_.predict(PORTLAND[0]) == pytest.approx(
        Ridge(0).fit(*PORTLAND).predict(PORTLAND[0]), rel=0.01
    )


def test_each_refuses_the_loss_of_the_other():
    for estimator in (GDRegressor(objective="logistic"), GDClassifier(objective="huber")):
        with pytest.raises(ValueError, match="use GD"):
            estimator.fit(IRIS.data, IRIS.target)
