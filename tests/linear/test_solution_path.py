import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import shrinkfast as sf
from shrinkfast._paths import degrees
from tests.oracles import Truth
from tests.samples import LINEAR, close, make, regression, weights


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", [name for name in LINEAR if name not in ("PathCV", "BestSubset")])
@pytest.mark.parametrize("p", [8, 150])
def test_the_members_agree_with_each_other(name, p):
    X, y = regression(40, p)
    path = make(name).path(X, y, alphas=12)
    assert (np.diff(path.alphas) < 0).all() and path.coefs.shape == (len(path), p) == path.sparse_coefs.shape
    assert np.array_equal(path.sparse_coefs.toarray(), path.coefs) and path.df.shape == path.dual_gaps.shape
    close(path.predict(X), X @ path.coefs.T + path.intercepts)
    close(path.predict(sp.csr_array(X)), path.predict(X))
    close(path.r2, 1 - ((y[:, None] - path.predict(X)) ** 2).mean(axis=0) / y.var())
    intercept, coef = path.at(alpha=path.alphas[len(path) // 2])
    close([intercept, *coef], [path.intercepts[len(path) // 2], *path.coefs[len(path) // 2]])


def test_a_grid_is_never_interpolated():
    path = sf.Lasso().path(*regression(), alphas=5)
    for request in ({"alpha": path.alphas[1] * 0.9}, {"budget": 0.123}, {"fraction": 0.5}):
        with pytest.raises(ValueError, match="not on this path's grid"):
            path.at(**request)
    close(path.at(fraction=1)[1], path.coefs[-1])
    with pytest.raises(ValueError, match="exactly one"):
        path.at(alpha=1, budget=1)


@pytest.mark.parametrize(("n", "p", "store"), [(50, 8, np.array), (20, 200, np.array), (20, 200, sp.csr_array)])
def test_df_is_the_trace_of_the_hat_matrix(n, p, store):
    (X, y), w = regression(n, p, density=0.5), weights(n)
    given, truth = store(X), Truth(X, y, w, standardize=True)
    path = sf.ElasticNet(l1_ratio=0.1, standardize=True).path(given, y, alphas=6, sample_weight=w)
    given *= 0  # df is computed on first use, but not from the caller's array
    for alpha, coef, df in zip(path.alphas, path.coefs, path.df, strict=True):
        A = (truth.A / truth.scales)[:, coef != 0].astype(float)
        assert df == pytest.approx(np.trace(A @ np.linalg.solve(A.T @ A + 0.9 * alpha * np.eye(A.shape[1]), A.T)))


def test_df_of_a_huge_support_is_estimated_within_its_stated_error(monkeypatch):
    X, y = regression(150, 400, density=0.2)
    exact = sf.ElasticNet(l1_ratio=0.01).path(sp.csr_array(X), y, alphas=4).df
    monkeypatch.setattr(degrees, "EXACT_UP_TO", 10)
    estimate = sf.ElasticNet(l1_ratio=0.01).path(sp.csr_array(X), y, alphas=4).df
    assert (np.abs(estimate - exact) <= 3 * np.sqrt(exact / 2)).all() and (estimate != exact).any()


def test_predict_notices_nan_in_an_unused_column():
    X, y = regression(30, 400)
    path = sf.Lasso().path(X, y, alphas=3, eps=0.5)
    X[4, 399] = np.nan
    with pytest.raises(ValueError, match="row 4, column 399"):
        path.predict(X)


@pytest.mark.parametrize("x", ["alpha", "norm", "df"])
@pytest.mark.parametrize("model", [sf.Lasso(), sf.LassoLars(), sf.Ridge(), sf.PCR()], ids=repr)
def test_a_plot_shows_each_profile_under_its_name_as_plain_text(model, x):
    X, y = regression(p=4)
    names = ["$\\bad{", "cost in $ or $", "_hidden", "<b>"]
    path = model.path(pd.DataFrame(X, columns=names), y)
    ax = path.plot(x)
    ax.figure.canvas.draw()
    assert sorted(text.get_text() for text in ax.texts) == sorted(names)
    close([line.get_ydata() for line in ax.lines], path.coefs.T)


def test_the_curve_and_an_empty_path_can_be_drawn():
    X, y = regression()
    model = sf.LassoCV().fit(X, y)
    ax = plt.subplots()[1]
    assert model.cv_curve_.plot(ax=ax) is ax
    assert [line.get_xdata()[0] for line in ax.lines[1:]] == [model.alpha_min_, model.alpha_1se_]
    assert not sf.LassoLars().path(X, 0 * y).plot().lines


def test_verbose_shows_a_bar_that_ends_full(capsys):
    sf.Lasso(verbose=True).path(*regression(), alphas=7)
    assert "7/7" in capsys.readouterr().err
    sf.LassoCV(verbose=True, cv=3).fit(*regression())
    assert "3/3" in capsys.readouterr().err


def test_editing_the_coefficients_leaves_the_path_alone():
    X, y = regression(p=3)
    path = sf.Lasso().path(X, y)
    before = path.predict(X)
    path.coefs[:] = 0
    close(path.predict(X), before, 0)


@pytest.mark.parametrize("q", [0.5, 1.5, 2])
def test_the_budget_of_a_bridge_is_its_own_penalty(q):
    path = sf.Bridge(q=q).path(*regression())
    close(path.at(budget=(np.abs(path.coefs[60]) ** q).sum())[1], path.coefs[60])


def test_a_legend_shows_any_name():
    X, y = regression(p=2)
    ax = sf.Lasso().path(pd.DataFrame(X, columns=["$_per_$", "_hidden"]), y).plot()
    assert len(ax.legend().get_texts()) == 2
    ax.figure.canvas.draw()
