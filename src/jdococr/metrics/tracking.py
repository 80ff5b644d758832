"""Logging a scored run to Weights & Biases, under metric names that are the same for every run."""

from pathlib import Path

from PIL import Image

from jdococr.errors import UserError
from jdococr.metrics.kinds import KINDS
from jdococr.metrics.scores import Scored
from jdococr.pages.images import preview
from jdococr.pages.page import Page, id_key
from jdococr.runtime.wandb_runs import WandbSettings, wandb_run

# The table lists the worst pages first. It has as many rows as W&B allows, and only the first rows have an image.
_MAX_ROWS, _MAX_IMAGES = 10_000, 200
_SUMMARY_KEYS = ("cer_median", "cer_order_free", "loop_rate", "pages", "missing", "pages_per_s")


def log_scores(settings: WandbSettings, folder: Path, scored: Scored) -> None:
    if not settings.wanted:
        return
    import wandb  # This import takes a second.

    scores, system = scored.scores, scored.scores["system"] or {}
    group = (system.get("training") or {}).get("variant") or system.get("model") or folder.absolute().name
    config = system | {key: scores[key] for key in ("benchmark", "references_hash")} | {"rule": scores["rule"]["name"]}
    values = scores["raw"] | {f"{key}_repetition_removed": value for key, value in scores["repetition_removed"].items()}
    values |= {f"cer_{kind}": value for kind, value in scores["kinds"].items()}
    values |= {key: scores[key] for key in _SUMMARY_KEYS}
    with wandb_run(settings, folder, "eval", group, config) as run:
        pages = {id_key(page.id): page for page in scored.benchmark.pages}
        table = wandb.Table(["id", "image", "reference", "prediction", "cer", *KINDS])
        for rank, row in enumerate(sorted(scored.pages, key=lambda row: -row["cer"])[:_MAX_ROWS]):
            image = _image(pages[id_key(row["id"])]) if settings.pages and rank < _MAX_IMAGES else None
            shown = image and wandb.Image(image, file_type="jpg")
            texts = (row["reference"], row["pred"]) if settings.pages else (None, None)
            table.add_data(row["id"], shown, *texts, row["cer"], *row["kinds"].values())
        run.log({f"eval/{key}": value for key, value in values.items() if value is not None} | {"eval/table": table})


def _image(page: Page) -> Image.Image | None:
    try:
        return preview(page)
    except UserError:  # References may come without images.
        return None
