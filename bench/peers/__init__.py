"""The libraries that are timed, and where each one runs.

A library's module has:

- `version()`, and `blas_kernels()` if its BLAS is in another process;
- `variants(problem)`: the settings worth trying, likeliest first, or none if it cannot do the problem.
  "order", "dtype" and "blas_threads" are applied by the worker;
- `TOLERANCES` (optional): for each task, a ladder of tolerances from loose to tight;
- `job(problem, X, tol, options)`: the call to time. X is already in the layout that `options` asks for.
"""

import os
import sys
from pathlib import Path

from bench.problem import Problem

OURS = "shrinkfast"
APPROXIMATE = "faiss"  # searches in float32, so it is reported apart and never counts as the fastest peer

MODULES = {
    OURS: "bench.ours",
    "scikit-learn": "bench.peers.scikit_learn",
    "scikit-learn logistic": "bench.peers.scikit_learn_logistic",
    "scikit-learn GLM": "bench.peers.scikit_learn_glm",
    "scikit-survival": "bench.peers.scikit_survival",
    "quantreg": "bench.peers.quantreg",
    "glum": "bench.peers.glum",
    "glmnet": "bench.peers.glmnet",
    "lars": "bench.peers.lars",
    "adelie": "bench.peers.adelie",
    "celer": "bench.peers.celer",
    "skglm": "bench.peers.skglm",
    "pykdtree": "bench.peers.pykdtree",
    "nanoflann": "bench.peers.nanoflann",
    "SciPy": "bench.peers.scipy_tree",
    "scikit-learn tree": "bench.peers.scikit_learn_tree",
    "scikit-learn brute": "bench.peers.scikit_learn_brute",
    APPROXIMATE: "bench.peers.faiss",
    "faiss cosine": "bench.peers.faiss",  # which does count, since embeddings are searched in float32
    "NumPy": "bench.peers.numpy_product",
}


def folder() -> Path:
    """Where the peers that need their own environment are installed."""
    return Path(os.environ.get("SHRINKFAST_PEERS", Path(__file__).parents[1] / ".peers"))


def interpreter(name: str) -> Path:
    return folder() / "adelie/bin/python" if name == "adelie" else Path(sys.executable)


def contenders(problem: Problem) -> list[str]:
    """The peers for a problem. The likely winner goes first, since its time caps the others' searches."""
    match problem.task:
        case "knn" if problem.metric == "cosine":
            return ["NumPy", "scikit-learn brute"] if problem.is_sparse else ["faiss cosine", "NumPy"]
        case "knn" if problem.metric == "haversine":
            return ["scikit-learn tree"]
        case "knn" if problem.radius is not None:
            return ["nanoflann", "SciPy", "scikit-learn tree", "scikit-learn brute"]
        case "knn":
            trees = ["pykdtree", "nanoflann", "SciPy", "scikit-learn tree"]
            brute = ["scikit-learn brute"]
            return [*(brute + trees if problem.X.shape[1] > 16 else trees + brute), APPROXIMATE]
        case "lars":
            return ["scikit-learn", "lars"]
        case "concave":
            return ["skglm"]
        case "ridge" | "ridge_cv" | "predict":
            return ["scikit-learn"]
    if problem.penalty == "group":
        return ["adelie", *{"gaussian": ["celer", "skglm"], "binomial": ["skglm"]}.get(problem.family, [])]
    if problem.penalty == "multitask":
        return ["glmnet", "adelie", *["scikit-learn", "celer", "skglm"] * problem.is_squared_error]
    match problem.family:
        case "binomial" if problem.l1_ratio == 0:
            return ["scikit-learn logistic", "glum", "glmnet", "adelie", "skglm"]
        case "binomial":
            return ["adelie", "glmnet", "skglm", "glum", "scikit-learn logistic"]
        case "multinomial":  # adelie has only the grouped penalty
            return ["scikit-learn logistic"] if problem.l1_ratio == 0 else ["glmnet"]
        case "poisson" | "gamma" | "tweedie" if problem.l1_ratio == 0:
            return ["scikit-learn GLM", "glum"]
        case "poisson":
            return ["adelie", "glmnet", "glum"]
        case "gamma":
            return ["glum", "glmnet"]
        case "tweedie":
            return ["glum"]
        case "cox":
            return ["adelie", "scikit-survival", "glmnet"]
        case "huber":
            return ["skglm"]
        case "quantile":
            return ["scikit-learn GLM", "quantreg"]
    if problem.is_sparse and problem.standardize:  # the others would make it dense
        return ["glmnet"]
    if problem.is_tall:
        return ["scikit-learn", "glmnet", "adelie", "celer", "skglm"]
    if problem.task == "fit":
        return ["skglm", "celer", "adelie", "glmnet", "scikit-learn"]
    return ["adelie", "glmnet", "skglm", "celer", "scikit-learn"]
