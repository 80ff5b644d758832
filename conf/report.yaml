defaults:
  - report_schema
  - _self_
  - cli
