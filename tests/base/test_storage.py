import copy
import io
import json
import os
import pickle

import numpy as np
import pytest
from sklearn.model_selection import KFold

import shrinkfast as sf
from shrinkfast._base.storage import FORMAT
from tests.fixtures.stored.make import FOLDER, answers, objects
from tests.samples import close, regression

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


def test_a_foreign_parameter_needs_pickle():
    model = sf.LassoCV(cv=KFold(3)).fit(*regression())
    with pytest.raises(TypeError, match="cv holds a KFold"):
        saved(model)
    assert pickle.loads(pickle.dumps(model)).alpha_ == model.alpha_


def test_a_stored_path_holds_no_rows():
    X, y = regression(200, 400)
    assert len(saved(sf.ElasticNet().path(X, y, alphas=3, eps=0.1))) < 8000
