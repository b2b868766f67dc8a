import copy
import io
import json
import os
import pickle
import stat
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, RepeatedKFold, ShuffleSplit

import shrinkfast as sf
from shrinkfast._base.storage import FORMAT
from tests.fixtures.stored.make import FOLDER, answers, objects
from tests.samples import close, regression, sent_unaligned

OBJECTS, X = objects()
each_object = pytest.mark.parametrize("name", OBJECTS)


def saved(stored):
    file = io.BytesIO()
    sf.save(stored, file)
    return file.getvalue()


def rewritten(stored, change):
    """The file of `stored` after `change` has edited its members."""
    with np.load(io.BytesIO(saved(stored)), allow_pickle=False) as file:
        members = dict(file)
    change(members)
    file = io.BytesIO()
    np.savez(file, **members)
    return io.BytesIO(file.getvalue())


@each_object
def test_round_trips(name, tmp_path):
    original = OBJECTS[name]
    sf.save(original, tmp_path / "model")
    for restored in (sf.load(tmp_path / "model"), pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
        assert type(restored) is type(original) and vars(restored).keys() == vars(original).keys()
        close(answers(restored, X), answers(original, X), 1e-13)
        if hasattr(original, "get_params"):
            assert repr(restored) == repr(original) and restored.feature_names_in_.dtype == object


@each_object
def test_a_pickle_whose_buffers_arrive_unaligned(name):
    restored = sent_unaligned(OBJECTS[name])
    assert all(value.flags.aligned for value in vars(restored).values() if isinstance(value, np.ndarray))
    close(answers(restored, X), answers(OBJECTS[name], X), 1e-13)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_the_files_of_every_release_still_open(version):
    folder = FOLDER / f"format{version}"
    with np.load(folder / "answers.npz") as file:
        expected = dict(file)
    rows = expected.pop("X")
    assert version < FORMAT or expected.keys() == OBJECTS.keys()
    pickled = pickle.loads((folder / "all.pickle").read_bytes()) if np.__version__ >= "2" else {}
    for name, numbers in expected.items():
        loaded = sf.load(folder / f"{name}.npz")
        assert vars(loaded).keys() == vars(OBJECTS[name]).keys(), f"{name} needs a migration"
        if hasattr(loaded, "fit"):
            assert loaded.summary()
            assert type(getattr(loaded, "intercept_", None)) is type(getattr(OBJECTS[name], "intercept_", None))
        for stored in (loaded, pickled.get(name, loaded)):
            close(answers(stored, rows), numbers)


@each_object
def test_truncated_and_damaged_files_are_refused(name):
    content = saved(OBJECTS[name])
    flipped = bytearray(content)
    flipped[content.index(b'"model"')] ^= 1
    for broken in (b"", content[:40], content[: len(content) // 2], content[:-30], flipped):
        with pytest.raises(ValueError, match="truncated, damaged or not a shrinkfast model"):
            sf.load(io.BytesIO(broken))


@each_object
@pytest.mark.slow
def test_an_array_of_the_wrong_shape_is_refused_or_harmless(name):
    original = OBJECTS[name]
    with np.load(io.BytesIO(saved(original))) as file:
        keys = [key for key in file if key != "header" and file[key].ndim and len(file[key])]
    refused = 0
    for key in keys:
        try:
            restored = sf.load(rewritten(original, lambda members, key=key: members.update({key: members[key][:-1]})))
        except ValueError:
            refused += 1
        else:
            close(answers(restored, X), answers(original, X), 1e-13)
    assert refused


def test_a_newer_format_is_refused():
    def bump(members):
        header = json.loads(members["header"].tobytes()) | {"format": FORMAT + 1}
        members["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)

    with pytest.raises(ValueError, match="newer shrinkfast"):
        sf.load(rewritten(OBJECTS["Lasso"], bump))
    with pytest.raises(ValueError, match="newer shrinkfast"):
        sf.Lasso().__setstate__(OBJECTS["Lasso"].__getstate__() | {"format": FORMAT + 1})


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    sf.save(OBJECTS["Lasso"], tmp_path / "model.npz")

    def full(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space left"):
        sf.save(OBJECTS["Ridge"], tmp_path / "model.npz")
    assert os.listdir(tmp_path) == ["model.npz"] and type(sf.load(tmp_path / "model.npz")) is sf.Lasso


def test_a_function_needs_pickle():
    model = sf.LassoCV(scoring=sf.Lasso.score).fit(*regression())
    with pytest.raises(TypeError, match="scoring holds a function"):
        saved(model)
    assert pickle.loads(pickle.dumps(model)).alpha_ == model.alpha_


def test_a_stored_path_holds_no_rows():
    X, y = regression(200, 400)
    assert len(saved(sf.ElasticNet().path(X, y, alphas=3, eps=0.1))) < 8000


@pytest.mark.slow
def test_no_flipped_bit_gives_another_model():
    X, y = regression(20, 700)  # an array longer than one read of the archive
    model = sf.Ridge().fit(X, y)
    content = saved(model)
    for position in [*range(260), *range(260, len(content) - 300, 97), *range(len(content) - 300, len(content))]:
        for bit in range(8):
            flipped = bytearray(content)
            flipped[position] ^= 1 << bit
            try:
                loaded = sf.load(io.BytesIO(flipped))
            except ValueError:
                continue
            assert (loaded.coef_ == model.coef_).all() and loaded.intercept_ == model.intercept_


@pytest.mark.parametrize(("name", "member"), [("Lasso", "coef_"), ("ElasticNet.path", "_values")])
def test_coefficients_that_are_not_finite_are_refused(name, member):
    def spoil(members):
        next(array for key, array in members.items() if key.endswith(member)).flat[0] = np.nan

    with pytest.raises(ValueError, match="not all finite"):
        sf.load(rewritten(OBJECTS[name], spoil))


MONTHS = pd.Series(pd.date_range("2020-01-01", periods=5, freq="MS").repeat(12))
DATES = [
    MONTHS,
    MONTHS.astype("datetime64[ns]"),
    MONTHS.dt.date,
    MONTHS.dt.tz_localize("UTC"),
    MONTHS.dt.to_period("M"),
]


@pytest.mark.parametrize(
    "cv",
    [
        KFold(3, shuffle=True, random_state=1),
        RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ShuffleSplit(3, test_size=0.4, random_state=0),
        PredefinedSplit(np.arange(60) % 4),
        GroupKFold(3),
        *DATES,
        MONTHS.tolist(),
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_a_saved_search_keeps_its_folds(cv):
    X, y = regression()
    groups = np.arange(60) % 7 if isinstance(cv, GroupKFold) else None
    model = sf.LassoCV(cv=cv).fit(X, y, groups=groups)
    close(sf.load(io.BytesIO(saved(model))).fit(X, y, groups=groups).mse_path_, model.mse_path_, 0)


def test_a_splitter_opens_without_scikit_learn_and_any_other_by_its_name(monkeypatch):
    X, y = regression()
    content = saved(sf.LassoCV(cv=KFold(3)).fit(X, y))
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "sklearn.model_selection")
        loaded = sf.load(io.BytesIO(content))
        assert "sklearn.model_selection" not in sys.modules and "KFold(n_splits=3" in repr(loaded)
    assert loaded.fit(X, y).mse_path_.shape[1] == 3
    model = sf.LassoCV(cv=KFold(3).split(X), random_state=np.random.default_rng(0)).fit(X, y)
    loaded = sf.load(io.BytesIO(saved(model)))
    assert loaded.alpha_ == model.alpha_ and loaded.random_state.random() == model.random_state.random()
    with pytest.raises(ValueError, match="set cv first"):
        loaded.fit(X, y)


@pytest.mark.parametrize("months", DATES, ids=lambda months: str(months.dtype))
def test_saved_moments_keep_dates_as_fold_labels(months):
    moments = sf.Moments.from_data(*regression(), folds=months)
    assert (sf.load(io.BytesIO(saved(moments))) + moments).folds == moments.folds


def test_a_saved_series_keeps_its_labels():
    X, y = regression(p=3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = sf.Lasso(0.1, penalty_factor=pd.Series({"c": 1, "b": 1, "a": np.inf})).fit(frame, y)
    close(sf.load(io.BytesIO(saved(model))).fit(frame, y).coef_, model.coef_)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        sf.save(OBJECTS["Lasso"], pipe)
        close(sf.load(io.BytesIO(reader.read())).coef_, OBJECTS["Lasso"].coef_, 0)
    assert stat.S_ISFIFO(pipe.stat().st_mode)
