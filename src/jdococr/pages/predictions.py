"""`predictions.jsonl`: one row for each page that a model has read."""

from jdococr.runtime.files import Row

PREDICTIONS = "predictions.jsonl"
# The values of a row's `finish`: the model ended its turn, met the token limit, was cut at a loop, or failed.
STOP, LENGTH, LOOP, ERROR = "stop", "length", "loop", "error"


def error_row(page_id: str, error: object) -> Row:
    nothing = dict.fromkeys(("confidence", "recovery", "prompt_tokens"))
    return {"id": page_id, "pred": "", "finish": ERROR, **nothing, "error": str(error)}
