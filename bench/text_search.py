"""`python -m bench.text_search`: a standardized lasso on word counts, tuned at our defaults and at cv.glmnet's."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

import shrinkfast as sf
from bench.peers import r_session
from bench.timing import best

FOLDS = 10


def counts(name: str) -> tuple[sparse.csr_matrix, np.ndarray]:
    with np.load(Path(os.environ["SHRINKFAST_DATA"], f"{name}.npz")) as stored:
        parts = stored["data"].astype(float), stored["indices"].astype(np.int32), stored["indptr"].astype(np.int32)
        return sparse.csr_matrix(parts, shape=tuple(stored["shape"].tolist())), stored["y"].astype(float)


def by_glmnet(X: sparse.csr_matrix, y: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Its time and lowest held-out error."""
    r, columns = r_session.session(), X.tocsc()
    for name, values in {"x": columns.data, "i": columns.indices, "p": columns.indptr, "y": y, "id": labels}.items():
        r.put(name, values)
    r.evaluate(f"X <- Matrix::sparseMatrix(i, p = p, x = x, dims = c{X.shape}, index1 = FALSE); NULL")
    seconds = min(float(r.evaluate("seconds(fit <- cv.glmnet(X, y, foldid = id + 1))")) for _ in range(2))
    return seconds, float(r.get("min(fit$cvm)")[0])


def main() -> None:
    print("| data | cv.glmnet, s | shrinkfast, s | ratio | its lowest error | ours | alphas tried |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name in ("imdb", "sms", "we8there"):
        X, y = counts(name)
        labels = np.random.default_rng(0).permutation(len(y)) % FOLDS
        theirs, their_error = by_glmnet(X, y, labels)
        model = sf.LassoCV(standardize=True, cv=labels)
        ours = best(lambda model=model, X=X, y=y: model.fit(X, y), 2)
        errors = f"{their_error:.5g} | {model.cv_curve_.mean.min():.5g}"
        print(f"| {name} | {theirs:.2f} | {ours:.3f} | {theirs / ours:.1f}x | {errors} | {len(model.alphas_)} |")


if __name__ == "__main__":
    main()
