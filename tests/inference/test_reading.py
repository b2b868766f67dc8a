from html.parser import HTMLParser

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFE, SelectFromModel

import shrinkfast as sf
from tests.samples import classification, close, public, regression, weights

X, Y = regression(80, 5, noise=3)
NAMES = ["<script>alert(1)</script>", "a & b", "$x^$", "d", "e"]
FRAME = pd.DataFrame(X, columns=NAMES)


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("model", [sf.Lasso(0.1), sf.Ridge(), sf.LassoCV(), sf.Lars(), sf.PCR(2)], ids=repr)
def test_standardized_coefficients_are_in_weighted_deviations(model):
    w = weights(80)
    frame = model.fit(FRAME, Y, w).to_frame()
    close(model.standardized_coef_, model.coef_ * np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()))
    assert frame.index.tolist() == NAMES
    close(frame[["coef", "standardized"]], np.c_[model.coef_, model.standardized_coef_])


def test_frames_of_targets_paths_and_curves():
    both = sf.Ridge().fit(FRAME, pd.DataFrame({"u": Y, "v": -Y}))
    close(both.to_frame().loc["v", "coef"], both.coef_[1])
    search = sf.LassoCV().fit(FRAME, Y)
    close(search.path_.to_frame()[NAMES], search.path_.coefs)
    close(search.cv_curve_.to_frame()[["mean", "se"]], np.c_[search.cv_curve_.mean, search.cv_curve_.se])
    assert search.to_frame("pyarrow")["name"].to_pylist() == NAMES
    pytest.importorskip("polars")
    assert search.to_frame("polars")["name"].to_list() == NAMES


def test_a_summary_takes_names_and_a_number_of_rows():
    model = sf.Ridge().fit(X, Y)
    assert "\nage " in model.summary(["age", *"bcde"]) and "and 3 with" in model.summary(rows=2)
    with pytest.raises(ValueError, match="one name for each of the 5"):
        model.summary(["age"])


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_notebook():
    search = sf.LassoCV(penalty_factor={NAMES[0]: 1}).fit(FRAME, Y)
    selector = sf.StabilitySelection(n_resamples=4, random_state=0).fit(FRAME, Y)
    for shown in (search, search.summary(), search.path_, search.cv_curve_, selector, sf.Lasso(bounds=NAMES[0])):
        assert Page(shown).tags <= {"div", "p", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert NAMES[0] in Page(search).texts and repr(search.summary()) == str(search.summary())


@pytest.mark.parametrize(
    "search",
    [sf.LassoCV(), sf.RidgeCV(), sf.RidgeCV(cv=4), sf.LassoLarsCV(), sf.PathCV(sf.PCR()), sf.PathCV(sf.BestSubset())],
    ids=repr,
)
def test_a_search_predicts_at_either_rule(search):
    simple = search._with(rule="1se").fit(X, Y)
    search.fit(X, Y)
    close(search.predict(X, alpha="1se"), simple.predict(X))
    close(simple.predict(X, alpha="min"), search.predict(X))
    assert np.abs(simple.coef_ - search.coef_).max() > 0.01


def test_other_searches_predict_at_either_rule():
    Z, labels = classification(200)
    for search in (sf.LogisticRegressionCV(), sf.PathCV(sf.GLM("binomial")), sf.RidgeClassifierCV()):
        simple = search._with(rule="1se").fit(Z, labels)
        close(search.fit(Z, labels).at("1se").coef_, simple.coef_, 1e-3)
        close(search.predict(Z, alpha="1se"), simple.predict(Z), 1e-3)
    for search in (sf.PathCV(), sf.MultiTaskLassoCV(), sf.RidgeCV(alpha_per_target=True)):
        targets = np.c_[Y, Y[::-1] + X[:, 4]]
        close(search.fit(X, targets).predict(X, alpha="1se"), search._with(rule="1se").fit(X, targets).predict(X), 1e-4)


def test_an_alpha_may_be_given_as_printed():
    search = sf.LassoCV().fit(X, Y)
    alpha = search.alphas_[20]
    close(search.predict(X, alpha=float(f"{alpha:.3g}")), sf.Lasso(alpha).fit(X, Y).predict(X))
    with pytest.raises(ValueError, match=r"was not tried.*interpolate=True"):
        search.predict(X, alpha=alpha * 1.02)


def test_interpolation_is_exact_between_points_with_the_same_support():
    path = sf.Lasso().path(X, Y, alphas=[0.02, 0.01])
    close(path.at(0.013, interpolate=True)[1], sf.Lasso(0.013).fit(X, Y).coef_)


@pytest.mark.parametrize("x", [None, "norm", "df", "nonzeros"])
def test_the_plots_of_a_search_share_their_axis_and_mark_its_choices(x):
    search = sf.LassoCV().fit(FRAME, Y)
    first, second = search.path_.plot(x=x, linewidth=3), search.cv_curve_.plot(x=x, color="red")
    first.figure.canvas.draw()  # which fails if a name is read as a formula
    marks = [[text.get_text() for text in ax.get_legend().get_texts()] for ax in (first, second)]
    assert first.get_xlabel() == second.get_xlabel() and marks[0] == marks[1] and len(marks[0]) == 2
    assert first.lines[0].get_linewidth() == 3 and "red" in [line.get_color() for line in second.lines]
    assert [top.get_xlabel() for top in first.child_axes] == ["nonzeros"] * (x != "nonzeros")


def test_selectors_choose_well_by_standardized_coefficients(dataset):
    X, y = dataset("ames")
    model = sf.Lasso(0.01 * y.std(), standardize=True)
    for selector in (SelectFromModel(model, max_features=10), RFE(model, n_features_to_select=10, step=0.2)):
        kept = selector.set_params(importance_getter="standardized_coef_").fit_transform(X, y)
        assert sf.LinearRegression().fit(kept, y).score(kept, y) > 0.8


def test_a_choice_is_marked_at_its_size_where_alphas_tie():
    search = sf.PathCV(sf.BestSubset(), cv=10, rule="1se").fit(*map(public("diabetes").get, "Xy"))
    assert search.path_.plot().get_legend().get_texts()[1].get_text() == f"1-SE rule: {search.n_nonzero_coefs_}"


def test_the_summary_of_another_alpha_has_the_error_there():
    search = sf.LassoCV().fit(X, Y)
    errors = [f"error: {search.cv_curve_.mean[point]:.6g}" for point in (search.cv_curve_.index_min, 0)]
    emptied = search.at(search.alphas_[0])
    assert errors[1] in emptied.summary() and errors[0] in search.summary()
    assert errors[0] in emptied.fit(X, Y).summary()
