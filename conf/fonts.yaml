defaults:
  - fonts_schema
  - _self_
  - cli
