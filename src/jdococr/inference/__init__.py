"""Running a model on pages, for `ocr`, `eval`, validation and the refiner.

To follow a page, read `reader`, `guard` (loops), `scheduler` (continuous batching), `decoder` and `kv_cache`.
"""
