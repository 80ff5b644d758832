defaults:
  - label_schema
  - _self_
  - cli
