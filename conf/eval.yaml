defaults:
  - eval_schema
  - _self_
  - model: null
  - benchmark: folder
  - decode: paper
  - engine: transformers
  - cli
