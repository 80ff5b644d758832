"""`jdococr score`: any system's predictions become a run."""

from pathlib import Path

from jdococr.errors import UserError
from jdococr.files import Row, read_json, read_rows, write_rows
from jdococr.outputs import Record, hold, read_record
from jdococr.pages.page import id_of, require_unique, text_of
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.score.scores import PREDICTIONS, SCORES, save_scores, score_predictions
from jdococr.score.settings import ScoreConfig


def score(config: ScoreConfig) -> Path:
    """Score the predictions and return the run's folder."""
    if not config.paths or not config.refs:
        raise UserError("score needs predictions and references, as in: jdococr score preds.jsonl refs=refs.jsonl")
    paths = [Path(path).expanduser() for path in config.paths]
    files = [path / PREDICTIONS if path.is_dir() else path for path in paths]
    rows = read_predictions(files)
    refs = PageSetSettings(path=config.refs, split=config.split)
    refs_path = Path(config.refs).expanduser()
    benchmark = open_page_set(refs, "test", with_images=not refs_path.is_file())
    scores = score_predictions(rows, benchmark, needs_images=any(page.image for page in benchmark.pages))

    source = files[0].absolute()
    settings = {
        "paths": [str(file.resolve()) for file in files],
        "refs": config.refs if refs.on_hub else str(refs_path.resolve()),
        "split": config.split,
    }
    record = Record("score", f"{source.parent.name if source.name == PREDICTIONS else source.stem}-scored", settings)
    folder = record.folder(config)
    in_place = [file.resolve() for file in files] == [(folder / PREDICTIONS).resolve()]
    with hold(folder):
        system = _system(files)
        if not in_place:
            _require_replaceable(record, folder)
            record.save(folder)
            write_rows(folder / PREDICTIONS, rows)
        elif read_record(folder) is None:
            record.save(folder)
        save_scores(folder, scores, system)
    return folder


def read_predictions(files: list[Path]) -> list[Row]:
    rows, places = [], []
    for file in files:
        for place, row in read_rows(file):
            page_id = id_of(row, place)
            if page_id is None:
                raise UserError(f"{place}: this row has no 'id'; each row needs 'id' and 'pred'")
            finish = {"finish": str(row["finish"])} if row.get("finish") else {}
            pred = "" if row.get("finish") == "error" else text_of(row, place, ("pred",))
            rows.append({"id": page_id, "pred": pred, **finish})
            places.append((page_id, place))
    if not rows:
        raise UserError(f"{files[0]}: this file is empty; give each page a row with 'id' and 'pred'")
    require_unique(places)
    return rows


def _require_replaceable(record: Record, folder: Path) -> None:
    """Our copy of someone's predictions may be replaced; their only copy, once scored in place, may not."""
    earlier = record.earlier(folder, (PREDICTIONS, SCORES))
    if earlier and str((folder / PREDICTIONS).resolve()) in earlier["paths"]:
        raise UserError(f"{folder / PREDICTIONS} is the only copy of other predictions; choose another out=")


def _system(files: list[Path]) -> Row | None:
    """Predictions from one of our runs keep the name of their model and decoding."""
    earlier = files[0].with_name(SCORES)
    if len(files) == 1 and files[0].name == PREDICTIONS and earlier.exists():
        return read_json(earlier).get("system")
    return None
