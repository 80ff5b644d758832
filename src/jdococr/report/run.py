"""`jdococr report`: runs become a leaderboard, with the reasons for it."""

import shutil
from pathlib import Path

from jdococr.errors import UserError
from jdococr.metrics.kinds import KINDS
from jdococr.report import tables
from jdococr.report.board import find_runs, rank
from jdococr.report.render import as_latex, as_markdown, as_text
from jdococr.report.settings import ReportConfig
from jdococr.report.viewer import write_viewer
from jdococr.runtime.files import as_csv, atomic_folder, write_json, write_text
from jdococr.runtime.html import INDEX, write_page
from jdococr.runtime.outputs import JobRecord, hold

VIEWER = "pages"
MARKDOWN, CSV, JSON, LATEX = (f"leaderboard.{suffix}" for suffix in ("md", "csv", "json", "tex"))
# This marker file tells our `pages/` from a folder of the user's with that name.
_OURS = ".viewer"


def report(config: ReportConfig) -> Path:
    """Write the report afresh and return its folder."""
    runs = find_runs(config.paths or ["runs"])
    board = rank(runs, config.published, config.baseline)
    record = JobRecord("report", "report", {"paths": [str(run) for run in runs], "published": config.published})
    folder = record.folder(config)
    with hold(folder):
        record.earlier(folder, (INDEX, MARKDOWN, CSV, JSON, LATEX))
        if (folder / VIEWER).exists() and not (folder / VIEWER / _OURS).exists():
            raise UserError(f"{folder / VIEWER} is not from jdococr report; choose another out=")
        record.save(folder)
        write_json(folder / JSON, {"runs": board.rows, "published": board.published})
        write_text(folder / CSV, as_csv(list(board.rows[0]), board.rows))
        write_text(folder / MARKDOWN, as_markdown(board))
        write_text(folder / LATEX, as_latex(board))
        shutil.rmtree(folder / VIEWER, ignore_errors=True)
        with atomic_folder(folder / VIEWER) as viewer:
            (viewer / _OURS).touch()
            for number, section in enumerate(board.sections):
                if section.detailed:
                    write_viewer(section, viewer / str(number), config.images)
        write_page(folder, "report/index.html", board=board, tables=tables, kinds=KINDS)
    print(f"{as_text(board)}\n\nThe report is in {folder / INDEX}")
    return folder
