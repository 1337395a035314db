"""A table of text as LaTeX or Markdown. Whatever its cells hold stays text."""

import re
from collections.abc import Sequence

from gdlab.records.description import as_markdown

_LATEX = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "[": "{[}",
        "]": "{]}",
        # gdlab's own signs, which pdfLaTeX does not know
        "–": "--",
        "α": r"$\alpha$",
        "θ": r"$\theta$",
        "×": r"$\times$",
        "±": r"$\pm$",
        "∇": r"$\nabla$",
        "‖": r"$\|$",
    }
)


def latex_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """It needs no package."""

    def line(cells: Sequence[str]) -> str:
        return f"    {' & '.join(map(_as_latex, cells))} \\\\"

    lines = [
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{_as_latex(title)}}}",
        rf"  \begin{{tabular}}{{{''.join('r' if right else 'l' for right in _numeric(rows))}}}",
        *(r"    \hline", line(headings), r"    \hline", *map(line, rows), r"    \hline"),
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def markdown_table(
    title: str, headings: Sequence[str], rows: Sequence[Sequence[str]], form: str = " {} "
) -> str:
    """`form` pads each cell."""

    def line(cells: Sequence[str]) -> str:
        return "|" + "".join(form.format(cell if cell == "#" else as_markdown(cell)) + "|" for cell in cells)

    rule = "|" + "".join("---:|" if right else "---|" for right in _numeric(rows))
    return "\n".join([as_markdown(title), "", line(headings), rule, *map(line, rows)])


def _as_latex(text: str) -> str:
    return re.sub("-(?=-)", "-\0", " ".join(text.split())).translate(_LATEX).replace("\0", "{}")


def _numeric(rows: Sequence[Sequence[str]]) -> list[bool]:
    """For each column, whether it holds any numbers, which go to the right."""
    return [any(re.match(r"\d|–$", cell) for cell in column) for column in zip(*rows, strict=True)]
