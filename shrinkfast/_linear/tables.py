"""A fitted linear model as a table: to read, or as a frame."""

from typing import Any

import numpy as np

from .._base.display import Report, figures, frame_of, printable, report
from .._base.inputs import as_floats
from .._base.parameters import NONE, integer
from .._base.types import Array, Floats

_FACTS = (
    "alpha_",
    "alpha_min_",
    "alpha_1se_",
    "C_",
    "l1_ratio_",
    "n_components_",
    "n_nonzero_coefs_",
    "rank_",
    "noise_variance_",
    "dispersion_",
    "dual_gap_",
    "stationarity_",
)


def describe(model: Any, names: Any, rows: int | None) -> Report:
    (NONE | integer(0)).check("rows", rows)
    coefs, names = _coefs(model), _names(model, names)
    fitted = vars(model) | (vars(model)["_errors_"].errors() if "_errors_" in vars(model) else {})
    used = np.flatnonzero(coefs.any(axis=0))
    sizes = np.abs(coefs[:, used])
    if "stderr_" in fitted and (errors := np.atleast_2d(fitted["stderr_"])[:, used]).min(initial=1) > 0:
        sizes, left_out = sizes / errors, "larger p-values"
    else:  # by their effect on the fit, which does not depend on their units
        sizes, left_out = sizes * _deviations(model, 1.0)[used], "smaller effects"
    shown = np.sort(used[np.argsort(-sizes.max(axis=0), kind="stable")[:rows]])
    table = [["", "(intercept)", *(printable(names[j]) for j in shown)]]
    targets, is_tested = _targets(model), hasattr(model, "pvalues_")
    for k, coef in enumerate(coefs):
        suffix = f" {printable(targets[k])}" if len(coefs) > 1 else ""
        table.append(figures(f"coef{suffix}", [np.broadcast_to(model.intercept_, len(coefs))[k], *coef[shown]]))
        if "stderr_" in fitted:
            errors = np.append(np.ravel(model.intercept_stderr_)[k], np.atleast_2d(model.stderr_)[k, shown])
            table.append(figures(f"std error{suffix}", errors))
        if is_tested:
            pvalues = np.append(np.ravel(model.intercept_pvalue_)[k], np.atleast_2d(model.pvalues_)[k, shown])
            table.append(figures(f"p-value{suffix}", pvalues, 3))
    if fitted.get("_family_") == "cox":  # it has no intercept
        table = [[column[0], *column[2:]] for column in table]
    facts = _facts(model, fitted) | {"nonzero coefficients": f"{len(used)} of {coefs.shape[1]}"}
    note = f"... and {len(used) - len(shown)} with {left_out}" if len(shown) < len(used) else ""
    return report(repr(model), facts, table, note)


def _facts(model: Any, fitted: dict[str, Any]) -> dict[str, str]:
    facts = {}
    for name, value in fitted.get("best_params_", {}).items():
        if f"{name}_" not in _FACTS or f"{name}_" not in fitted:
            facts[name] = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    for name in _FACTS:
        if fitted.get(name) is not None:
            values = [f"{value:.6g}" for value in np.ravel(fitted[name])]
            facts[name[:-1]] = ", ".join(values if len(set(values)) > 1 else values[:1])
    curve: Any = fitted.get("cv_curve_")
    if hasattr(curve, "mean"):  # several targets have a list of curves
        index = fitted.get("_curve_point_", curve.index(model.rule))
        facts[f"held-out {curve.error_name}"] = f"{curve.mean[index]:.6g} (standard error {curve.se[index]:.3g})"
    return facts


def coefficient_frame(model: Any, backend: Any) -> Any:
    coefs, names = _coefs(model), model.coef_names_
    values = {"coef": coefs, "standardized": coefs * _deviations(model, np.nan)}
    if hasattr(model, "pvalues_"):
        lower, upper = np.moveaxis(model.conf_int(), -1, 0)
        values |= {"stderr": model.stderr_, "pvalue": model.pvalues_, "lower": lower, "upper": upper}
    keys = {"name": np.tile(names, len(coefs)).tolist()}
    if len(coefs) > 1:
        keys = {"target": [target for target in _targets(model) for _ in names]} | keys
    return frame_of(keys | {name: np.ravel(value).copy() for name, value in values.items()}, backend, list(keys))


def _coefs(model: Any) -> Floats:
    """With a row for each target or class."""
    return np.atleast_2d(as_floats(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_, "coef_"))


def _deviations(model: Any, unknown: float) -> Floats:
    variances = vars(model).get("_variances_")
    return np.full(np.shape(model.coef_)[-1], unknown) if variances is None else np.sqrt(variances)


def _names(model: Any, given: Any) -> Array:
    names: Array = model.coef_names_
    if given is not None and (isinstance(given, str) or len(given := list(given)) != len(names)):
        raise ValueError(f"names must hold one name for each of the {len(names)} coefficients.")
    return names if given is None else np.fromiter(given, object)


def _targets(model: Any) -> list[Any]:
    fitted, count = vars(model), len(_coefs(model))
    if "_target_labels_" in fitted:
        return list(fitted["_target_labels_"])
    has_classes = len(fitted.get("classes_", ())) == count and fitted.get("_family_") != "binomial"
    return fitted["classes_"].tolist() if has_classes else list(range(count))
