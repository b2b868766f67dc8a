"""The data set of the manual's examples."""

from pathlib import Path
from typing import Any


def diabetes_data() -> tuple[Any, Any]:
    """Ten measurements on 442 patients, and how far their diabetes had progressed a year later.

    It returns a pandas frame in the original units, and a series. The data is from Efron, Hastie, Johnstone and
    Tibshirani, "Least angle regression" (2004).
    """
    import pandas as pd

    X = pd.read_csv(Path(__file__).with_name("diabetes.csv"))
    return X, X.pop("progression")
