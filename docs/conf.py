"""Sphinx's settings. `sphinx-build -W docs build/site` builds the manual."""

import sys
from pathlib import Path

import shrinkfast

sys.path.insert(0, str(Path(__file__).with_name("_extensions")))

project, release = "shrinkfast", shrinkfast.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "plain_docstrings",
    "run_examples",
    "sphinx.ext.napoleon",
]
templates_path = ["_templates"]
exclude_patterns = ["_extensions", "_templates"]
myst_heading_anchors = 3
default_role = "literal"
smartquotes = False  # it would bend the prime of X'X
highlight_language = "text"

autodoc_typehints = "none"
napoleon_use_param = False
napoleon_custom_sections = [("Attributes", "params_style")]

html_theme, html_title = "furo", "shrinkfast"
html_show_copyright = html_show_sourcelink = False
