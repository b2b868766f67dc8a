"""Docstrings are plain text, for `help`. This keeps reStructuredText from taking their formulas for markup."""

import re
import textwrap
from typing import Any

from sphinx.application import Sphinx

# It runs from "Minimizes" to the end of the last indented line, or to two spaces.
OBJECTIVE = re.compile(r"^Minimizes  (.+?(?:\n {4,}.+?)*)(?:  (?=\S)|\n)", re.MULTILINE)
# Bars, stars and a final underscore, outside backticks.
MARKUP = re.compile(r"(`[^`]*`|^>>> .*)|([|*]|_(?!\w))", re.MULTILINE)


def as_markup(app: Sphinx, kind: str, name: str, target: Any, options: Any, lines: list[str]) -> None:
    prose, heading, examples = ("\n".join(lines) + "\n").partition("Examples\n--------\n")
    parts = OBJECTIVE.split(prose)  # text and formulas in turn
    parts[::2] = [MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", text) for text in parts[::2]]
    parts[1::2] = [f"Minimizes::\n\n{textwrap.indent(re.sub(' {4,}', '  ', text), '    ')}\n\n" for text in parts[1::2]]
    lines[:] = ("".join(parts) + heading + examples).splitlines()


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", as_markup, priority=100)
