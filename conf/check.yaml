defaults:
  - check_schema
  - _self_
  - model: null
  - data: folder
  - benchmark: folder
  - cli
