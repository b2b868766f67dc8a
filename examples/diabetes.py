"""A cross-validated lasso on the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004).

Prints the fit that the 1-SE rule chooses, and saves its path and CV curve as diabetes.png.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import shrinkfast as sf

X = pd.read_csv(Path(__file__).with_name("diabetes.csv"))
y = X.pop("progression")

model = sf.LassoCV(cv=10, standardize=True, rule="1se").fit(X, y)
print(model.summary())

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
model.path_.plot(ax=left).axvline(model.alpha_, color="0.3", linestyle="--", linewidth=1)
model.cv_curve_.plot(ax=right)
figure.savefig("diabetes.png", dpi=110)
print("\nSaved diabetes.png")
