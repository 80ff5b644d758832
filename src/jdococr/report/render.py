"""A board as Markdown, LaTeX and plain text. In each, a run's name stays text."""

import re
import unicodedata
from collections.abc import Iterator

from jdococr.report import tables
from jdococr.report.board import METRICS, Board
from jdococr.report.tables import ReportTable

_ON_A_TERMINAL = ("#", "Run", "95 % interval", *METRICS.values(), "Pages")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
    "†": r"\dag{}",
    "±": r"$\pm$",
    "→": r"$\to$",
}


def as_markdown(board: Board) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

    lines = ["# Leaderboard", "", "Lower CER and higher BLEU are better."]
    for level, table in _tables(board, with_details=True):
        rule = ["---:" if is_number else "---" for is_number in table.is_number]
        lines += ["", f"{'#' * level} {escape(table.title)}", "", escape(table.note), ""]
        lines += [f"| {' | '.join(map(escape, row))} |" for row in (table.heads, rule, *table.rows)]
    return "\n".join(lines) + "\n"


def as_latex(board: Board) -> str:
    def escape(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    lines = [r"% Needs \usepackage{booktabs}, and LuaLaTeX or XeLaTeX for Japanese."]
    for _, table in _tables(board, with_details=False):
        heads, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.heads, *table.rows))
        columns = "".join("r" if is_number else "l" for is_number in table.is_number)
        caption = rf"\caption{{{escape(table.title)}. {escape(table.note)}}}"
        lines += ["", r"\begin{table}", r"\centering\small", caption]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", heads, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def as_text(board: Board) -> str:
    """Format the measured runs for a terminal."""
    blocks = []
    for table in (table for section in board.sections for table in tables.leaderboards(section)):
        shown = [index for index, head in enumerate(table.heads) if head in _ON_A_TERMINAL]
        heads = [head.replace("repetition removed", "no loops") for head in table.heads]
        rows = [[row[index] for index in shown] for row in (heads, *table.rows)]
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        lines = [table.title]
        for row in rows:
            gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = zip(row, gaps, (table.is_number[index] for index in shown), strict=True)
            lines.append("  ".join(gap + cell if is_number else cell + gap for cell, gap, is_number in cells).rstrip())
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def _tables(board: Board, with_details: bool) -> Iterator[tuple[int, ReportTable]]:
    """Yield each table, after the level of its heading."""
    for section in board.sections:
        yield from ((2, table) for table in tables.leaderboards(section))
        lesser = [*tables.comparisons(section, board.published), tables.causes(section)]
        yield from ((3, table) for table in [*lesser, *(tables.details(section) if with_details else ())] if table)
    yield from ((2, table) for table in tables.published_table(board))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
