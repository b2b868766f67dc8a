"""Results as text, as HTML and as frames. Users' names stay text in each."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, Self

Table = Sequence[Sequence[str]]  # by column, each with its heading first. The first column has the rows' names


class Report(str):
    """Text that shows as itself at a prompt, and as a table in a notebook."""

    _html: str

    def __new__(cls, text: str, markup: str = "") -> Self:
        report = super().__new__(cls, text)
        report._html = markup
        return report

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def report(title: str, facts: Mapping[str, str], table: Table = (), note: str = "") -> Report:
    return Report(_as_text(title, facts, table, note), _as_html(title, facts, table, note))


def _as_text(title: str, facts: Mapping[str, str], table: Table, note: str) -> str:
    widths = [max(map(len, column)) for column in table]
    rows = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in zip(*table, strict=True)
    ]
    lines = [title, *(f"{name}: {fact}" for name, fact in facts.items()), *[""] * bool(rows), *rows]
    return "\n".join([*lines, note] if note else lines)


def _as_html(title: str, facts: Mapping[str, str], table: Table, note: str) -> str:
    def tagged(tag: str, text: str, style: str) -> str:
        return f'<{tag} style="{style}">{html.escape(text)}</{tag}>'

    def row(cells: Sequence[str], tag: str, align: str) -> str:
        rest = (tagged(tag, cell, f"text-align:{align};padding:2px 10px") for cell in cells[1:])
        return f"<tr>{tagged('th', cells[0], 'text-align:left;padding:2px 10px')}{''.join(rest)}</tr>"

    parts = [f"<p>{tagged('code', title, 'font-weight:bold')}</p>"]
    if facts:
        parts.append(f"<table>{''.join(row(fact, 'td', 'left') for fact in facts.items())}</table>")
    if table:
        headings, *rows = zip(*table, strict=True)
        body = "".join(row(cells, "td", "right") for cells in rows)
        parts.append(
            f'<table style="margin-top:1em"><thead>{row(headings, "th", "right")}</thead><tbody>{body}</tbody></table>'
        )
    if note:
        parts.append(tagged("p", note, "font-style:italic"))
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # or "$" would start a formula


def printable(name: Any) -> str:
    """A line break or a terminal escape in a name is shown, not obeyed."""
    return text if (text := str(name)).isprintable() else repr(text)


def figures(heading: str, values: Any, digits: int = 6) -> list[str]:
    """A column of a table."""
    return [heading, *(f"{value:.{digits}g}" for value in values)]


def frame_of(columns: Mapping[str, Any], backend: Any, index: Sequence[str] = ()) -> Any:
    """The columns in `index` become the index of a pandas frame."""
    import narwhals

    frame = narwhals.from_dict(columns, backend=backend)
    return (narwhals.maybe_set_index(frame, list(index)) if index else frame).to_native()
