"""`jdococr report`: runs become a leaderboard."""

from pathlib import Path

from jdococr.files import as_csv, write_json, write_text
from jdococr.outputs import Record, hold
from jdococr.report.board import find_runs, rank
from jdococr.report.render import as_html, as_markdown, as_text
from jdococr.report.settings import ReportConfig

_PRODUCTS = HTML, MARKDOWN, CSV, JSON = "index.html", "leaderboard.md", "leaderboard.csv", "leaderboard.json"


def report(config: ReportConfig) -> Path:
    """Write the leaderboard afresh and return its folder."""
    runs = find_runs(config.paths or ["runs"])
    board = rank(runs, config.published)
    record = Record("report", "report", {"paths": [str(run) for run in runs], "published": config.published})
    folder = record.folder(config)
    with hold(folder):
        record.earlier(folder, _PRODUCTS)
        record.save(folder)
        write_json(folder / JSON, {"runs": board.runs, "published": board.published})
        write_text(folder / CSV, as_csv(list(board.runs[0]), board.runs))
        write_text(folder / MARKDOWN, as_markdown(board))
        write_text(folder / HTML, as_html(board))
    print(f"{as_text(board)}\n\nThe leaderboard is in {folder / HTML}")
    return folder
