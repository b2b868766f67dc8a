"""Each column of a 2-D y gets what its own search would give."""

import pickle
from unittest import mock

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.model_selection import ShuffleSplit

import shrinkfast as sf
from shrinkfast._data import problem
from tests.samples import close, weights

pytestmark = pytest.mark.filterwarnings("ignore:The held-out error is lowest")


def traits(n=70, p=9, t=3, density=1.0):
    """Their units and their noise differ, so their alphas do."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * (rng.random((n, p)) < density)
    noise = rng.normal(size=(n, t)) * np.geomspace(0.3, 3, t)
    return X, (X[:, :4] @ rng.normal(size=(4, t)) + noise) * np.geomspace(1e3, 1e-3, t)


X, Y = traits()
UNIT = Y / Y.std(axis=0)


def agrees_with_a_loop(search, X, Y, **rows):
    joint = pickle.loads(pickle.dumps(search.fit(X, Y, **rows)))
    scores, offset = [], {key: rows[key] for key in rows.keys() & {"offset"}}
    for k, y in enumerate(Y.T):
        search.fit(X, y, **rows)
        close(joint.cv_curve_[k].mean, search.cv_curve_.mean, 1e-4)
        close(joint.alphas_[k], search.alphas_)
        close(joint.predict(X, **offset)[:, k], search.predict(X, **offset), 1e-4)
        assert joint.alpha_[k] == pytest.approx(search.alpha_) and len(joint.path_[k]) == len(search.path_)
        assert {name: each[k] for name, each in joint.best_params_.items()} == pytest.approx(search.best_params_)
        scores.append(search.score(X, y, **offset))
    assert joint.score(X, Y, **offset) == pytest.approx(np.mean(scores), abs=1e-4) and "coef 2" in joint.summary()


@pytest.mark.parametrize(
    "model",
    [None, sf.ElasticNet(standardize=True), sf.LassoLars(), sf.MCPRegression(), sf.RelaxedLasso(), sf.AdaptiveLasso()],
    ids=repr,
)
@pytest.mark.parametrize("shape", [(70, 9), (40, 150)], ids=str)
def test_models_on_tall_and_wide_data(model, shape):
    agrees_with_a_loop(sf.PathCV(model), *traits(*shape))


@pytest.mark.parametrize("shape", [(300, 40), (60, 400)], ids=str)
def test_sparse_data_with_weights(shape):
    X, Y = traits(*shape, density=0.3)
    agrees_with_a_loop(sf.PathCV(), sp.csr_array(X), Y, sample_weight=weights(len(Y)))


@pytest.mark.parametrize(
    "options",
    [
        {"rule": "1se", "cv": 4, "shuffle": True, "random_state": 1},
        {"cv": ShuffleSplit(3, test_size=0.3, random_state=0)},
        {"scoring": "neg_mean_absolute_error", "alphas": 20},
        {"scoring": "r2", "cv": "loo", "alphas": 5},
        {"model": sf.ElasticNet(), "grid": {"l1_ratio": [0.2, 1]}, "store_predictions": True},
    ],
    ids=lambda options: "-".join(options),
)
def test_the_options_of_a_search(options):
    agrees_with_a_loop(sf.PathCV(**options), X, Y)


@pytest.mark.parametrize(
    ("family", "Y"), [("gaussian", UNIT), ("poisson", np.exp(UNIT)), ("binomial", 1 * (Y > 0)), (sf.Quantile(), UNIT)]
)
def test_other_losses_with_offsets(family, Y):
    agrees_with_a_loop(sf.PathCV(sf.GLM(family), alphas=12), X, Y, offset=0.1 * X[:, 5])


def test_moments_and_dask_arrays():
    expected = sf.PathCV().fit(X, Y)
    close(sf.PathCV().fit_moments(sf.Moments.from_data(X, Y, folds=5)).coef_, expected.coef_, 1e-6)
    close(sf.PathCV().fit(da.from_array(X, (30, -1)), da.from_array(Y, (30, -1))).alpha_, expected.alpha_)


@pytest.mark.parametrize("shape", [(400, 60), (40, 150)], ids=str)
def test_the_passes_over_x_do_not_grow_with_the_targets(shape):
    counts = []
    for t in (2, 6):
        with mock.patch.object(problem, "summarize", wraps=problem.summarize) as summarize:
            sf.PathCV(alphas=5).fit(*traits(*shape, t))
        counts.append(summarize.call_count)
    assert counts[0] == counts[1]


def test_the_names_of_the_targets_are_kept():
    frame = pd.DataFrame(np.exp(UNIT), columns=["height", "yield", "protein"])
    search = sf.PathCV(sf.GLM("gamma"), alphas=5).fit(X, frame)
    assert "coef protein" in search.summary()
    with pytest.raises(ValueError, match="same order"):
        search.score(X, frame[frame.columns[::-1]])
    with pytest.raises(ValueError, match=r"For column 'yield' of y.*row 4"):
        search.fit(X, frame.assign(**{"yield": frame["yield"].where(frame.index != 4, -1)}))


def test_a_multinomial_y_has_one_column():
    with pytest.raises(ValueError, match="one label in each row"):
        sf.PathCV(sf.GLM("multinomial")).fit(X, Y > 0)
