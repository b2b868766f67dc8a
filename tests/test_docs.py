"""Every Python block of the manual runs, top to bottom within its page, and so do the examples."""

import doctest
import importlib.util
import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import shrinkfast as sf
from tests.samples import ESTIMATORS, make, regression, target

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SLOW_PAGES = {"groups", "large-data"}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.stem in SLOW_PAGES)) for page in PAGES],
)
def test_a_page_runs_and_its_links_resolve(page):
    text, namespace = page.read_text(), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if "mapie" not in block or importlib.util.find_spec("mapie"):  # it needs a later scikit-learn than we do
            exec(compile(block, str(page), "exec"), namespace)
    links = [page.parent / link for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)]
    assert all(link.exists() for link in links if link.resolve().parent.name in ("docs", "img"))


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in sf.__all__ if not re.search(rf"~shrinkfast.{name}\n", text)] == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_help_lists_the_fitted_attributes_and_its_example_runs(name):
    text, (X, y) = getattr(sf, name).__doc__, regression(30, 4)
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    assert any(f"sf.{name}(" in line.source for line in example.examples)
    assert doctest.DocTestRunner().run(example).failed == 0
    fitted = [key for key in vars(make(name).fit(X, target(name, y))) if key[-1] == "_" and key[0] != "_"]
    assert [key for key in fitted if f"`{key}`" not in text] == ["n_features_in_"]


def test_help_leads_with_what_shapes_the_fit():
    names = list(inspect.signature(sf.ElasticNetCV).parameters)
    assert names[:2] == ["l1_ratio", "alphas"] and names.index("cv") < names.index("tol") < names.index("copy_X")
    assert re.findall(r"^(\w+) : default", sf.ElasticNetCV.__doc__, re.MULTILINE) == names


@pytest.mark.parametrize(
    ("script", "printed", "image"),
    [("diabetes", "bmi", "diabetes"), pytest.param("compare_methods", "| garrote |", "curves", marks=pytest.mark.slow)],
)
def test_an_example_runs(script, printed, image, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [script, "2"])  # splits
    runpy.run_path(ROOT / "examples" / f"{script}.py")
    assert printed in capsys.readouterr().out and Path(f"{image}.png").stat().st_size > 10_000
