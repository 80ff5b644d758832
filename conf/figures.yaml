defaults:
  - figures_schema
  - _self_
  - cli
