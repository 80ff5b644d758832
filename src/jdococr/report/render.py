"""A board as Markdown, HTML and plain text. In each, a run's name stays text."""

import re
import unicodedata
from dataclasses import dataclass

import jinja2

from jdococr.files import Row
from jdococr.report.board import METRICS, Board
from jdococr.score.scores import coverage

_RUN_COLUMNS = {"rank": "#", "run": "Run", **METRICS, "coverage": "Pages"}
_SYSTEM_COLUMNS = {"model": "Model", "trained_on": "Trained on", "decode": "Decoding"}
_PUBLISHED_COLUMNS = {"model": "Model", "trained_on": "Trained on", **METRICS}
_PUBLISHED_NOTE = (
    "From the Synth-JDoc paper (Sasagawa, Kurita and Kawahara, arXiv 2608.28248), on all 100 pages and by the "
    "authors' own scoring code. jdococr did not measure these."
)


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    heads: list[str]
    is_number: list[bool]
    rows: list[list[str]]


def as_markdown(board: Board) -> str:
    def plain(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

    lines = ["# Leaderboard", "", "Lower CER and higher BLEU are better."]
    for table in _tables(board):
        rule = ["---:" if is_number else "---" for is_number in table.is_number]
        lines += ["", f"## {plain(table.title)}", "", plain(table.note), ""]
        lines += [f"| {' | '.join(map(plain, row))} |" for row in (table.heads, rule, *table.rows)]
    return "\n".join(lines) + "\n"


def as_html(board: Board) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader("jdococr.report", "."), autoescape=True)
    return templates.get_template("index.html").render(tables=_tables(board))


def as_text(board: Board) -> str:
    """The measured runs, for a terminal."""
    blocks = []
    for group in board.groups:
        table = _measured(group, _RUN_COLUMNS)
        rows = [[head.replace("repetition removed", "no loops") for head in table.heads], *table.rows]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [table.title]
        for row in rows:
            gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = zip(row, gaps, table.is_number, strict=True)
            lines.append("  ".join(gap + cell if is_number else cell + gap for cell, gap, is_number in cells).rstrip())
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _tables(board: Board) -> list[Table]:
    tables = [_measured(group, _RUN_COLUMNS | _SYSTEM_COLUMNS) for group in board.groups]
    if board.published:
        title = "VJRODa: published, not measured"
        tables.append(_table(title, _PUBLISHED_NOTE, _PUBLISHED_COLUMNS, board.published, "g"))
    return tables


def _measured(runs: list[Row], columns: dict[str, str]) -> Table:
    first = runs[0]
    note = f"Measured on the same references by the same rule (group {first['group']})."
    if len({run["decode"] for run in runs if run["decode"]}) > 1:
        note += " These runs were not all decoded alike."
    pages = coverage(first | {"missing": 0, "unavailable": 0})
    return _table(f"{first['benchmark']} ({pages})", note, columns, runs, ".2f")


def _table(title: str, note: str, columns: dict[str, str], rows: list[Row], number_format: str) -> Table:
    cells = [[format(row[key], number_format if key in METRICS else "") for key in columns] for row in rows]
    return Table(title, note, list(columns.values()), [key in (*METRICS, "rank") for key in columns], cells)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
