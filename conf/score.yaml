defaults:
  - score_schema
  - _self_
  - cli
