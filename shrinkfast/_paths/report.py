"""A fitted linear model as text."""

from typing import Any

import numpy as np

from .._base.inputs import as_floats

_ROWS = 40
_FACTS = (
    "alpha_",
    "alpha_min_",
    "alpha_1se_",
    "C_",
    "l1_ratio_",
    "n_components_",
    "rank_",
    "noise_variance_",
    "dual_gap_",
    "stationarity_",
)


def describe(model: Any) -> str:
    fitted = vars(model) | (vars(model)["_errors_"].errors() if "_errors_" in vars(model) else {})
    coefs = np.atleast_2d(as_floats(model.coef_, "coef_"))
    p, lines = coefs.shape[1], [repr(model)]
    for name, value in fitted.get("best_params_", {}).items():
        if f"{name}_" not in _FACTS or f"{name}_" not in fitted:
            lines.append(f"{name}: {' '.join(repr(value.item() if isinstance(value, np.generic) else value).split())}")
    for name in _FACTS:
        if fitted.get(name) is not None:
            lines.append(f"{name[:-1]}: {', '.join(f'{value:.6g}' for value in np.ravel(fitted[name]))}")
    if hasattr(curve := fitted.get("cv_curve_"), "mean"):
        index = curve.index(model.rule)
        lines.append(f"held-out {curve.error_name}: {curve.mean[index]:.6g} (standard error {curve.se[index]:.3g})")
    used = np.flatnonzero(coefs.any(axis=0))
    lines.append(f"nonzero coefficients: {len(used)} of {p}")
    sizes = np.abs(coefs[:, used])
    if fitted.get("_variances_") is not None:  # by their effect on the fit, which does not depend on their units
        sizes = sizes * np.sqrt(fitted["_variances_"][used])
    shown = np.sort(used[np.argsort(-sizes.max(axis=0), kind="stable")[:_ROWS]])
    names, targets = model.coef_names_, fitted.get("_target_labels_")
    if targets is None and len(coefs) > 1 and "classes_" in fitted and fitted.get("_family_") != "binomial":
        targets = [str(label) for label in fitted["classes_"]]
    table = [["", "(intercept)", *(_printable(names[j]) for j in shown)]]
    for k, coef in enumerate(coefs):
        suffix = f" {k if targets is None else _printable(targets[k])}" if len(coefs) > 1 else ""
        table.append(_column(f"coef{suffix}", np.broadcast_to(model.intercept_, len(coefs))[k], coef[shown]))
        if "stderr_" in fitted:
            errors = np.ravel(model.intercept_stderr_)[k], np.atleast_2d(model.stderr_)[k, shown]
            table.append(_column(f"std error{suffix}", *errors))
    if fitted.get("_family_") == "cox":  # it has no intercept
        table = [[column[0], *column[2:]] for column in table]
    widths = [max(map(len, column)) for column in table]
    lines.append("")
    for name, *cells in zip(*table, strict=True):
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    if len(shown) < len(used):
        lines.append(f"... and {len(used) - len(shown)} with smaller effects")
    return "\n".join(lines)


def _column(title: str, intercept: float, values: Any) -> list[str]:
    return [title, *(f"{value:.6g}" for value in (intercept, *values))]


def _printable(name: str) -> str:
    """A line break or a terminal escape in a name is shown, not obeyed."""
    return name if name.isprintable() else repr(name)
