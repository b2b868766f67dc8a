"""Every method on one data set: the diabetes data with its squares and interactions, 64 columns in all.

Prints a table of test errors, and saves profiles.png, curves.png and shrinkage.png. An argument sets the number of
random splits.
"""

import itertools
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shrinkfast as sf

SPLITS, TRAINING_ROWS = int(sys.argv[1]) if sys.argv[1:] else 20, 300
MODELS = {
    "ridge": sf.Ridge(),
    "PCR": sf.PCR(),
    "bridge, q = 1.5": sf.Bridge(q=1.5),
    "elastic net": sf.ElasticNet(l1_ratio=0.5),
    "lasso": sf.Lasso(),
    "relaxed lasso": sf.RelaxedLasso(),
    "adaptive lasso": sf.AdaptiveLasso(initial="ridge"),
    "garrote": sf.NonNegativeGarrote(initial="ridge"),
    "SCAD": sf.SCADRegression(),
    "MCP": sf.MCPRegression(),
    "bridge, q = 0.5": sf.Bridge(q=0.5),
    "forward selection": sf.Lars(method="stepwise"),
}


def load():
    table = pd.read_csv(Path(__file__).with_name("diabetes.csv"))
    table = (table - table.mean()) / table.std()
    y = table.pop("progression")
    pairs = [pair for pair in itertools.combinations_with_replacement(table, 2) if pair != ("sex", "sex")]
    return table.assign(**{f"{a}:{b}": table[a] * table[b] for a, b in pairs}), y


def tuned(model):
    return sf.PathCV(model.set_params(standardize=True), cv=10)


def print_test_errors(X, y):
    """Averages over random splits, as a share of the error of predicting the mean."""
    models = {name: tuned(model) for name, model in MODELS.items()}
    models |= {"least squares": sf.LinearRegression(), "neighbours": sf.KNeighborsRegressorCV(standardize=True)}
    rng, results = np.random.default_rng(0), []
    for _ in range(SPLITS):
        train, test = np.split(rng.permutation(len(y)), [TRAINING_ROWS])
        baseline = np.mean((y.iloc[test] - y.iloc[train].mean()) ** 2)
        for name, model in models.items():
            error = np.mean((y.iloc[test] - model.fit(X.iloc[train], y.iloc[train]).predict(X.iloc[test])) ** 2)
            results.append((name, error / baseline, np.count_nonzero(getattr(model, "coef_", np.ones(64)))))
    table = pd.DataFrame(results, columns=["method", "error", "columns"]).groupby("method", sort=False)
    print("| method | test error | spread over splits | columns used |\n|---|---:|---:|---:|")
    for name, runs in table:
        print(f"| {name} | {runs.error.mean():.3f} | {runs.error.std():.3f} | {runs['columns'].mean():.0f} |")


def draw_paths_and_curves(X, y):
    profiles, curves = (plt.figure(figsize=(13, 12), layout="constrained") for _ in range(2))
    panels = zip(profiles.subplots(4, 3).flat, curves.subplots(4, 3, sharey=True).flat, strict=True)
    for (name, model), (profile, curve) in zip(MODELS.items(), panels, strict=True):
        search = tuned(model).fit(X, y)
        # The early part of each path is the part that cross-validation chooses from.
        shown = slice(max(8, int(1.4 * search.cv_curve_.index_min)))
        grid = getattr(search.path_, "n_components", search.alphas_)[shown]
        model.path(X, y, alphas=grid).plot("df" if name == "PCR" else "alpha", ax=profile).set_title(name)
        search.cv_curve_.plot(ax=curve).set(title=name, ylabel="CV error", ylim=(0.45, 1.05))
    profiles.savefig("profiles.png", dpi=75)
    curves.savefig("curves.png", dpi=75)


def draw_shrinkage(X, y):
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    x, z = np.array([[-1.0], [1.0]]), np.linspace(0, 4.5, 451)  # one column of unit variance, and its coefficient
    for name, model in {
        "ridge": sf.Bridge(0.5, 2),
        "lasso": sf.Lasso(1),
        "garrote": sf.NonNegativeGarrote(1),
        "SCAD": sf.SCADRegression(1),
        "MCP": sf.MCPRegression(1),
        "bridge, q = 0.5": sf.Bridge((2 / 3) ** 1.5, 0.5),
        "bridge, q = 0": sf.Bridge(0.5, 0),
    }.items():
        left.plot(z, model.fit(x, x * z).coef_, label=name)
    left.set(xlabel="least-squares coefficient", ylabel="estimate", title="Thresholding, on orthonormal columns")
    left.legend(frameon=False)

    truth = tuned(sf.Lasso()).fit(X, y)
    noise, spectrum = np.var(y - truth.predict(X)), sf.RidgeSpectrum(X, standardize=True)
    alphas, covariance = np.geomspace(1e-2, 1e5, 80), np.cov(X.T, bias=True)
    bias = np.array([(b := spectrum.bias(alpha, truth.coef_)) @ covariance @ b for alpha in alphas])
    variance = np.array([np.sum(spectrum.covariance(alpha, noise) * covariance) for alpha in alphas])
    for name, values in {"squared bias": bias, "variance": variance, "their sum": bias + variance}.items():
        right.semilogx(alphas, values, label=name)
    right.set(
        xlabel="alpha", ylabel="error of the fitted values", ylim=(0, 0.2), title="Ridge, if the lasso fit is true"
    )
    right.legend(frameon=False)
    figure.savefig("shrinkage.png", dpi=90)


X, y = load()
print_test_errors(X, y)
draw_paths_and_curves(X, y)
draw_shrinkage(X, y)
