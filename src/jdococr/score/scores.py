"""`scores.json`: predictions matched to references, and everything needed to tell what was measured."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from jdococr.errors import UserError, and_more
from jdococr.files import Row, digest, write_json
from jdococr.pages.page import id_key
from jdococr.pages.sets import PageSet
from jdococr.score.metrics import RULE, measure

PREDICTIONS = "predictions.jsonl"
SCORES = "scores.json"
log = logging.getLogger(__name__)


def score_predictions(rows: Sequence[Row], benchmark: PageSet, *, needs_images: bool = True) -> Row:
    """Score `rows` of `id` and `pred`.

    A page without a prediction scores as empty, unless it has no image either: then no system could have read it,
    and it is left out. `needs_images=False` is for references that come without images.
    """
    predicted = {id_key(row["id"]): row["pred"] for row in rows if row.get("finish") != "error"}
    pages = {id_key(page.id): page for page in benchmark.pages}
    strays = [row["id"] for row in rows if id_key(row["id"]) not in pages]
    if len(strays) == len(rows):
        raise UserError(
            f"no prediction (such as '{strays[0]}') has the id of a page of {benchmark.name} "
            f"(such as '{benchmark.pages[0].id}'); check that they belong together"
        )
    if strays:
        log.warning("Predictions for pages that are not in %s are not scored: %s", benchmark.name, and_more(strays))
    scored = sorted(key for key, page in pages.items() if not needs_images or page.image or key in predicted)
    references = [pages[key].text for key in scored]
    raw, trimmed = measure([predicted.get(key, "") for key in scored], references)
    missing = [pages[key].id for key in scored if key not in predicted]
    unavailable = [pages[key].id for key in sorted(pages.keys() - scored)]
    return {
        "pages": len(scored),
        "missing": len(missing),
        "unavailable": len(unavailable),
        "raw": asdict(raw),
        "repetition_removed": asdict(trimmed),
        "benchmark": benchmark.name,
        "total_pages": benchmark.total_pages,
        "missing_ids": missing,
        "unavailable_ids": unavailable,
        "unmatched_predictions": len(strays),
        "rule": RULE,
        "references_hash": digest([scored, references]),
        "versions": {name: metadata.version(name) for name in ("jdococr", "rapidfuzz", "sacrebleu")},
    }


def save_scores(folder: Path, scores: Row, system: Row | None) -> None:
    """Write `scores.json` and say what is in it. `system` describes the model and decoding, where they are known."""
    write_json(folder / SCORES, {**scores, "system": system})
    raw, trimmed = scores["raw"], scores["repetition_removed"]
    print(
        f"{folder}: CER {raw['cer']:.2f}, BLEU {raw['bleu']:.2f}; "
        f"with repetition removed CER {trimmed['cer']:.2f}, BLEU {trimmed['bleu']:.2f}; "
        f"{scores['benchmark']}, {coverage(scores)}"
    )


def coverage(scores: Row) -> str:
    """How many pages a run was scored on, in the words that go wherever its scores go."""
    pages, total = scores["pages"], scores["total_pages"]
    parts = [f"{pages:,} page{'s' * (pages != 1)}" if pages == total else f"partial: {pages:,} of {total:,} pages"]
    if scores["unavailable"]:
        parts.append(f"{scores['unavailable']:,} unavailable")
    if scores["missing"]:
        parts.append(f"{scores['missing']:,} missing and scored as empty")
    return ", ".join(parts)
