"""Every Python block of the manual runs, top to bottom within its page, and so do the examples."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import shrinkfast as sf

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_its_links_resolve(page):
    text, namespace = page.read_text(), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(block, str(page), "exec"), namespace)
    links = [page.parent / link for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)]
    assert all(link.exists() for link in links if link.resolve().parent.name in ("docs", "img"))


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text()
    assert [name for name in sf.__all__ if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize(
    ("script", "printed", "image"), [("diabetes", "bmi", "diabetes"), ("compare_methods", "| garrote |", "curves")]
)
def test_an_example_runs(script, printed, image, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [script, "2"])  # splits
    runpy.run_path(f"examples/{script}.py")
    assert printed in capsys.readouterr().out and Path(f"{image}.png").stat().st_size > 10_000
