defaults:
  - demo_schema
  - _self_
  - cli
