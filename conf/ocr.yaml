defaults:
  - ocr_schema
  - _self_
  - model: null
  - decode: guarded
  - engine: auto
  - cli
