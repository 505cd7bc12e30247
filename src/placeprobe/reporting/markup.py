"""Documents as Markdown, and tables as LaTeX."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from placeprobe.errors import printable
from placeprobe.files import PathLike, write_text
from placeprobe.reporting.document import Block, Heading, Image, Table

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "²": "$^2$",
    "ρ": r"$\rho$",
    "≥": r"$\geq$",
    "→": r"$\rightarrow$",
}


def write_markdown(path: PathLike, blocks: Iterable[Block]) -> None:
    write_text(path, "\n\n".join(markdown(block, Path(path).parent) for block in blocks) + "\n")


def markdown(block: Block, folder: Path = Path()) -> str:
    match block:
        case Heading():
            return f"{'#' * block.level} {escape(block.text)}"
        case Image():
            link = Path(os.path.relpath(block.path, folder)).as_posix()
            return f"![{escape(block.caption.split('. ')[0])}]({link})\n\n{escape(block.caption)}"
        case Table():
            sides = [":--" if i < block.labels else "--:" for i in range(len(block.header))]
            header, *rows = ([escape(cell) for cell in row] for row in [block.header, *block.rows])
            lines = "\n".join(f"| {' | '.join(row)} |" for row in [header, sides, *rows])
            return f"{markdown(block.caption)}\n\n{lines}" if block.caption else lines
    # Some characters are markup only at the start of a paragraph.
    return re.sub(r"^(\d*)([-+=]|[.)](?= ))", r"\1\\\2", escape(block))


def escape(text: str) -> str:
    text = printable(" ".join(text.split()))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def latex(table: Table) -> str:
    """A `tabular` for the booktabs package, under its caption as a comment."""

    def line(cells: list[str]) -> str:
        safe = ("".join(LATEX.get(c, c) for c in " ".join(cell.split())) for cell in cells)
        return " & ".join(safe) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    lines = [
        f"% {' '.join(table.caption.split())}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
