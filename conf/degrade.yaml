defaults:
  - degrade_schema
  - _self_
  - benchmark: folder
  - cli
