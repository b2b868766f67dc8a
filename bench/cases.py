"""Every benchmark case, by name.

To profile one::

    from bench.cases import CASES
    problem = CASES["path-200x20000-rho0.8"].problem()  # has X, y and alphas
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench import data
from bench.problem import Problem, Task
from bench.tasks import pose

GROUPS = {
    "path": "Lasso and elastic-net paths",
    "fit": "Single lasso fits",
    "cv": "Ten-fold cross-validation",
    "sparse-cv": "The same on sparse X",
    "lars": "LARS lasso paths",
    "ridge": "Ridge",
    "concave": "MCP, SCAD and q = 1/2 paths",
    "logistic-path": "Logistic lasso paths",
    "logistic-fit": "Single logistic fits",
    "logistic-cv": "Logistic cross-validation",
    "loss-path": "Multinomial, Poisson and Cox paths",
    "loss-fit": "Single fits under other losses",
    "loss-quantile": "Quantile fits",
    "group-path": "Group and multi-task paths",
    "knn": "Nearest neighbours, k = 10",
    "knn-k": "Nearest neighbours, other k",
    "knn-cosine": "Cosine neighbours of float32 embeddings",
    "knn-text": "Cosine neighbours of sparse text",
    "knn-globe": "Haversine neighbours",
    "knn-radius": "Neighbours within a radius",
    "knn-tiny": "Tiny neighbour jobs",
    "held-out": "Further real data sets",
    "sweep": "Unusual shapes and interfaces",
    "logistic-sweep": "Further shapes, layouts and data sets",
    "loss-sweep": "Further losses, shapes and data sets",
    "group-sweep": "Further losses, shapes and searches",
}


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    problem: Callable[[], Problem]


@dataclass(frozen=True)
class _Source:
    """A named data set, made on demand."""

    name: str
    make: Callable[[], data.Data]
    queries: int | None = None
    is_real: bool = False


def _suffix(settings: dict[str, Any]) -> str:
    return "".join(f"-{key}{value}" for key, value in settings.items())


def _normal(n: int, p: int, **settings: Any) -> _Source:
    return _Source(f"{n}x{p}{_suffix(settings)}", partial(data.gaussian, n, p, **settings))


def _text(n: int, p: int, **settings: Any) -> _Source:
    return _Source(f"sparse-{n}x{p}", partial(data.documents, n, p, **settings))


def _cloud(n: int, p: int, queries: int, **settings: Any) -> _Source:
    return _Source(f"{n}x{p}{_suffix(settings)}", partial(data.points, n + queries, p, **settings), queries)


def _embeddings(n: int, p: int, queries: int) -> _Source:
    return _Source(f"{n}x{p}", partial(data.embeddings, n + queries, p), queries)


def _places(n: int, queries: int) -> _Source:
    return _Source(f"{n}x2", partial(data.places, n + queries), queries)


def _real(name: str, target: str = "") -> _Source:
    return _Source(name, partial(data.real, name, target), is_real=True)


def _case(task: Task, source: _Source, tag: str = "", *, group: str = "", **settings: Any) -> Case:
    name = "-".join(filter(None, [settings.get("penalty", task).replace("_", ""), source.name, tag]))
    return Case(name, group or task, lambda: pose(task, source.make(), queries=source.queries, **settings))


def _other_loss(family: str, task: Task, source: _Source, tag: str = "", *, group: str = "", **settings: Any) -> Case:
    if source.is_real:
        source = _real(source.name, settings.pop("target", "y"))
    case = _case(task, source, tag, family=family, drawn=not source.is_real, **settings)
    if family == "binomial":
        return Case(f"logistic-{case.name}", f"logistic-{group or task}", case.problem)
    return Case(f"{family}-{case.name}", f"loss-{group or task}", case.problem)


def _grouped(
    penalty: str, source: _Source, family: str = "gaussian", *, task: Task = "path", group: str = "path"
) -> Case:
    make = _case if family == "gaussian" else partial(_other_loss, family)
    name = "-".join(part for part in (penalty, family, task, source.name) if part != "gaussian")
    return Case(name, f"group-{group}", make(task, source, penalty=penalty).problem)


_group_sweep = partial(_grouped, group="sweep")
_logistic = partial(_other_loss, "binomial")
_loss_sweep = partial(_other_loss, group="sweep")
_held_out = partial(_case, group="held-out")
_sweep = partial(_case, group="sweep")

_TALL = _normal(100_000, 100, rho=0.5)
_WIDE = _normal(200, 10_000, rho=0.4)
_TEXT = _text(10_000, 50_000)
_CLOUDS = [
    _cloud(100_000, 8, 20_000),
    _cloud(100_000, 16, 5_000, clusters=50),
    _cloud(50_000, 64, 5_000),
    _real("autzen"),
]

_ALL = [
    _case("path", _normal(500, 20, rho=0.3)),
    _case("path", _TALL),
    _case("path", _normal(10_000, 1_000, ar=0.9)),
    _case("path", _normal(2_000, 2_000, ar=0.5)),
    _case("path", _normal(200, 20_000)),
    _case("path", _normal(200, 20_000, rho=0.8)),
    _case("path", _normal(1_000, 50_000, ar=0.6)),
    *(_case("path", _real(name)) for name in ["leukemia", "riboflavin", "wheat", "ames"]),
    _case("path", _TEXT),
    _case("path", _real("imdb")),
    _case("path", _real("we8there")),
    _case("path", _normal(200, 20_000, rho=0.4), "enet0.5", l1_ratio=0.5),
    _case("fit", _normal(1_000, 20_000, ar=0.5)),
    _case("fit", _TALL),
    _case("fit", _TEXT),
    _case("cv", _normal(50_000, 200, rho=0.5)),
    _case("cv", _WIDE),
    _case("cv", _real("gasoline")),
    _case("cv", _real("diamonds")),
    *(_case("cv", _real(name), "standardize", standardize=True, group="sparse-cv") for name in ["sms", "imdb"]),
    _case("cv", _text(2_000, 10_000, words=30), group="sparse-cv"),
    _case("lars", _normal(5_000, 300, rho=0.5)),
    _case("lars", _WIDE),
    _case("ridge", _TALL),
    _case("ridge_cv", _normal(20_000, 300, rho=0.5), group="ridge"),
    _case("ridge_cv", _normal(500, 10_000, rho=0.5), group="ridge"),
    *(
        _case("concave", source, penalty=penalty)
        for penalty in ["mcp", "scad", "half"]
        for source in [_normal(5_000, 200, rho=0.5), _normal(200, 5_000, ar=0.5)]
    ),
    _logistic("path", _normal(50_000, 100, rho=0.5)),
    _logistic("path", _normal(5_000, 500, ar=0.8)),
    _logistic("path", _normal(200, 20_000, rho=0.4)),
    *(_logistic("path", _real(name)) for name in ["leukemia", "imdb", "spam", "adult"]),
    _logistic("fit", _normal(1_000, 20_000, ar=0.5)),
    _logistic("fit", _normal(50_000, 100, rho=0.5)),
    _logistic("fit", _TALL, "default", l1_ratio=0),
    _logistic("fit", _real("imdb"), "default", l1_ratio=0),
    _logistic("cv", _normal(2_000, 200, rho=0.5)),
    _logistic("cv", _real("leukemia")),
    _logistic("cv", _real("spam")),
    _other_loss("multinomial", "path", _normal(3_000, 100, targets=5)),
    _other_loss("multinomial", "path", _real("khan")),
    _other_loss("poisson", "path", _normal(50_000, 100, rho=0.5)),
    _other_loss("poisson", "path", _real("datacar")),
    _other_loss("cox", "path", _normal(10_000, 100, rho=0.5)),
    _other_loss("cox", "path", _real("dlbcl")),
    _other_loss("multinomial", "fit", _real("letter"), "default", l1_ratio=0),
    _other_loss("multinomial", "fit", _normal(20_000, 100, rho=0.5, targets=5), "default", l1_ratio=0),
    _other_loss("poisson", "fit", _TALL, l1_ratio=0, alpha=1e-3),
    _other_loss("poisson", "fit", _real("datacar"), l1_ratio=0, alpha=1e-4),
    _other_loss("gamma", "fit", _normal(50_000, 50, ar=0.7), l1_ratio=0, alpha=1e-3),
    _other_loss("tweedie", "fit", _real("datacar"), l1_ratio=0, alpha=1e-3, target="cost"),
    _other_loss("quantile", "fit", _normal(20_000, 50, rho=0.3), alpha=0, group="quantile"),
    _other_loss("quantile", "fit", _normal(20_000, 50, rho=0.3), "lasso", group="quantile"),
    _grouped("group", _normal(20_000, 300, ar=0.7)),
    _grouped("group", _normal(300, 20_000, ar=0.5)),
    _grouped("group", _real("wheat")),
    _grouped("group", _normal(5_000, 200, ar=0.5), "binomial"),
    _grouped("multitask", _normal(300, 8_000, ar=0.7, targets=20)),
    _grouped("multitask", _normal(10_000, 200, rho=0.5, targets=10)),
    _grouped("multitask", _real("wheat", "Y")),
    _grouped("multitask", _real("khan"), "multinomial"),
    *(_case("knn", source) for source in [_cloud(1_000_000, 3, 200_000), *_CLOUDS, _real("letter")]),
    *(_case("knn", source, f"k{k}", group="knn-k", k=k) for k in [1, 100] for source in _CLOUDS),
    *(
        _case("knn", source, "cosine", group="knn-cosine", metric="cosine", dtype=np.float32)
        for source in [
            _embeddings(100_000, 384, 2_000),
            _embeddings(50_000, 1_536, 2_000),
            _Source("sentences", data.sentences),
        ]
    ),
    *(_case("knn", _real(name), "cosine", group="knn-text", metric="cosine") for name in ["imdb", "we8there"]),
    *(
        _case("knn", source, "haversine", group="knn-globe", metric="haversine")
        for source in [_places(500_000, 100_000), _places(10_000, 5_000)]
    ),
    *(
        _case("knn", source, f"radius{radius}", group="knn-radius", radius=radius)
        for source, radius in [
            (_cloud(1_000_000, 3, 100_000), 0.02),
            (_CLOUDS[0], 0.35),
            (_CLOUDS[1], 3.2),
            (_CLOUDS[2], 2.5),
            (_real("autzen"), 0.06),
        ]
    ),
    *(
        _case("knn", _cloud(*sizes), "tree", group="knn-tiny", container="tree")
        for sizes in [(20, 2, 1), (100, 3, 10), (1_000, 3, 100)]
    ),
    _case("knn", _cloud(1_000, 3, 100), group="knn-tiny"),
    *(_held_out("path", _real(name)) for name in ["mice", "congress109", "sms"]),
    _held_out("cv", _real("california")),
    _held_out("knn", _real("california")),
    _sweep("path", _normal(50, 5)),
    _sweep("path", _normal(1_000_000, 1)),
    _sweep("path", _normal(50, 100_000)),
    _sweep("path", _normal(2_000, 100, rho=0.99)),
    _sweep("path", _normal(100, 2_000, ar=0.99)),
    _sweep("path", _normal(100, 5_000, rho=0.3), "enet0.05", l1_ratio=0.05),
    _sweep("path", _normal(5_000, 500, ar=0.8), "enet0.2", l1_ratio=0.2),
    _sweep("path", _normal(300, 8_000, ar=0.3), "fortran", container="fortran"),
    _sweep("path", _normal(50_000, 150, rho=0.3), "float32", dtype=np.float32),
    _sweep("path", _text(2_000, 10_000, words=30), "csc", container="csc"),
    _sweep("path", _normal(150, 6_000, rho=0.2), "weights", weighted=True),
    _sweep("path", _normal(20_000, 80, ar=0.7), "standardize", standardize=True),
    _sweep("path", _normal(400, 4_000, ar=0.5), "1thread", threads=1),
    _sweep("fit", _normal(50, 500_000)),
    _sweep("fit", _normal(1_000_000, 10, rho=0.2), "pandas", container="pandas"),
    _sweep("fit", _normal(500, 10_000, rho=0.3), "float32", dtype=np.float32),
    _sweep("fit", _text(100_000, 2_000, words=10)),
    _sweep("fit", _normal(5_000, 200, ar=0.5, targets=20)),
    _sweep("cv", _normal(100, 30, rho=0.6)),
    _sweep("cv", _normal(10_000, 50, ar=0.5), "polars-weights", container="polars", weighted=True),
    _sweep("cv", _normal(80, 1_500, ar=0.5), "enet0.5", l1_ratio=0.5),
    _sweep("cv", _normal(900, 700, ar=0.5)),
    _sweep("lars", _normal(400, 400, ar=0.7)),
    _sweep("ridge", _normal(10_000, 300, ar=0.9, targets=100)),
    _sweep("ridge", _normal(300, 30_000), "fortran", container="fortran"),
    _sweep("ridge", _text(20_000, 20_000, words=30)),
    _sweep("ridge_cv", _normal(200_000, 10, rho=0.5), "weights", weighted=True),
    _sweep("predict", _normal(200_000, 100)),
    _sweep("knn", _cloud(200_000, 1, 50_000)),
    _sweep("knn", _cloud(100_000, 4, 30_000), "float32-1thread", dtype=np.float32, threads=1),
    _sweep("knn", _cloud(5_000, 500, 1_000)),
    _logistic("path", _real("sms"), group="sweep"),
    _logistic("path", _real("saheart"), group="sweep"),
    _logistic("path", _normal(1_000, 3_000, ar=0.5), "enet0.5", l1_ratio=0.5, group="sweep"),
    _logistic(
        "path", _normal(20_000, 40, ar=0.7), "fortran-weights", container="fortran", weighted=True, group="sweep"
    ),
    _logistic("path", _normal(200_000, 20, ar=0.3), group="sweep"),
    _logistic("cv", _normal(10_000, 30, ar=0.5), group="sweep"),
    _logistic("fit", _real("sms"), "default", l1_ratio=0, group="sweep"),
    _logistic("fit", _normal(300, 5_000, rho=0.3), "default", l1_ratio=0, group="sweep"),
    _logistic("fit", _normal(10_000, 1_000, ar=0.5), "default", l1_ratio=0, group="sweep"),
    _logistic("fit", _text(100_000, 2_000, words=10), group="sweep"),
    *(_loss_sweep("cox", "path", _real(name)) for name in ["flchain", "sorlie"]),
    _loss_sweep("multinomial", "path", _real("vowel")),
    _loss_sweep("gamma", "path", _real("autoclaims")),
    _loss_sweep("gamma", "fit", _real("autoclaims"), l1_ratio=0, alpha=1e-3),
    _loss_sweep("poisson", "path", _normal(300, 5_000, ar=0.5)),
    _loss_sweep("cox", "path", _normal(1_000, 300, ar=0.6), "enet0.5", l1_ratio=0.5),
    _loss_sweep("huber", "path", _normal(10_000, 100, ar=0.5)),
    _loss_sweep("multinomial", "fit", _normal(500, 5_000, rho=0.2, targets=4), "default", l1_ratio=0),
    _loss_sweep("multinomial", "fit", _real("we8there"), "default", l1_ratio=0),
    _loss_sweep("quantile", "fit", _normal(2_000, 10, ar=0.5), alpha=0),
    _loss_sweep("quantile", "fit", _normal(400_000, 8, ar=0.6), alpha=0),
    _group_sweep("group", _normal(500, 20, rho=0.3)),
    _group_sweep("group", _normal(1_500, 1_500, ar=0.8)),
    _group_sweep("group", _normal(100, 5_000, rho=0.6)),
    _group_sweep("group", _real("riboflavin")),
    _group_sweep("group", _text(2_000, 10_000, words=30)),
    _group_sweep("group", _normal(200, 5_000, ar=0.5), "binomial"),
    _group_sweep("group", _normal(20_000, 100, rho=0.3), "poisson"),
    _group_sweep("group", _normal(2_000, 100, ar=0.5), "cox"),
    _group_sweep("group", _normal(1_000, 10_000, ar=0.3), task="fit"),
    _group_sweep("group", _normal(400, 1_000, ar=0.6), task="cv"),
    _group_sweep("multitask", _normal(2_000, 500, ar=0.9, targets=3)),
    _group_sweep("multitask", _normal(100, 3_000, rho=0.3, targets=100)),
    _group_sweep("multitask", _real("vowel"), "multinomial"),
]

CASES = {case.name: case for case in _ALL}


def select(groups: Iterable[str] = (), patterns: Iterable[str] = ()) -> list[Case]:
    """The cases that are in one of `groups` and have one of `patterns` in their name; empty means any."""
    return [
        case
        for case in CASES.values()
        if (not groups or case.group in groups) and (not patterns or any(p in case.name for p in patterns))
    ]
