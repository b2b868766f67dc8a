"""Runs the Python blocks of each page in order, and shows under each what it printed and drew."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from sphinx.application import Sphinx

BLOCK = re.compile(r"^```python\n(.*?)^```\n", re.MULTILINE | re.DOTALL)


def with_results(app: Sphinx, page: str, source: list[str]) -> None:
    namespace: dict[str, object] = {}
    images = Path(app.srcdir, "img", "generated")
    images.mkdir(exist_ok=True)

    def run(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block[1], page, "exec"), namespace)
        shown = [block[0]]
        if printed.getvalue():
            shown.append(f"```{{code-block}} text\n:caption: Output\n\n{printed.getvalue()}```\n")
        for number in plt.get_fignums():
            name = f"{page}-{block.start()}-{number}.png"
            plt.figure(number).savefig(images / name, dpi=100, bbox_inches="tight")
            shown.append(f"![The plot that the code above draws](img/generated/{name})\n")
        plt.close("all")
        return "\n".join(shown)

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        source[0] = BLOCK.sub(run, source[0])


def setup(app: Sphinx) -> None:
    plt.switch_backend("Agg")
    app.connect("source-read", with_results)
