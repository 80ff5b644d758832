defaults:
  - corpus_schema
  - _self_
  - engine: transformers
  - cli
