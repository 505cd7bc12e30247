"""Print the opening of each report that a run has built, and name the files to open."""

import os
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.text import Text

from placeprobe.pieces.recipe import PIECES

#: For a target that is not Markdown, the file beside it that has its findings in Markdown.
SUMMARIES = {"report.html": "strict/findings.md"}


class NarrowTable(TableElement):
    """A table with no margins. If it is too wide, each interval gets a line of its own.

    If even that does not fit, each row is shown as a list, so that no name is cut short.
    """

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        table: Any = next(iter(super().__rich_console__(console, options)))
        table.show_edge, unlimited = False, options.update_width(1000)
        rows = list(zip(*(map(str, column.cells) for column in table.columns), strict=True))
        if console.measure(table, options=unlimited).maximum > options.max_width:
            for cell in (cell for column in table.columns for cell in column.cells):
                cell.plain = cell.plain.replace(" (", "\n(")
        if console.measure(table, options=unlimited).maximum <= options.max_width:
            yield table
            return
        for first, *others in rows:
            yield Text(first, "bold")
            for column, cell in zip(table.columns[1:], others, strict=True):
                yield Text(f"  {column.header}: {cell}")


class NarrowMarkdown(Markdown):
    """Markdown whose tables stay readable in 80 columns."""

    elements = Markdown.elements | {"table_open": NarrowTable}


def show_findings(targets: list[Path]) -> None:
    """Print the opening of each report among the targets, and then the targets' paths."""
    public = [path for path in dict.fromkeys(targets) if PIECES not in path.as_posix()]
    for path in public:
        report = path.parent / SUMMARIES.get(path.name, path.name)
        if report.suffix == ".md" and report.is_file():
            text = opening(report.read_text("utf-8"))
            Console().print("", NarrowMarkdown(text, justify="default"))
    if public:
        print(f"\nOpen {', '.join(os.path.relpath(path) for path in public)}")


def opening(document: str) -> str:
    """Return a report's first section without headings, up to its first table or figure."""
    shown: list[str] = []
    for block in document.split("\n\n"):
        if block.startswith("![") or (block.startswith("#") and shown):
            break
        if not block.startswith("#"):
            shown.append(block)
        if block.startswith("| "):
            break
    return "\n\n".join(shown)
